from typing import Any

from django.core.management import CommandParser

from runs.access import address, pairing
from runs.management import base


class Command(base.Command):
    help = "Print a link, and its QR code, that signs one more browser in."
    has_json = True

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--url", help="the address that other devices use, which is remembered, or none")

    def handle(self, *args: Any, **options: Any) -> None:
        if options["url"] is not None:
            address.remember(options["url"])
        link = pairing.new_link()
        self.print_result({"link": link}, pairing.invitation(link))
