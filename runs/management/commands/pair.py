from typing import Any

from django.core.management import CommandParser

from runs.access import address, pairing
from runs.management import base


class Command(base.Command):
    help = "Print a link, and its QR code, that signs one more browser in."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--url", help="the address that other devices use, which is remembered, or none")
        parser.add_argument("--json", action="store_true", help="print JSON")

    def handle(self, *args: Any, **options: Any) -> None:
        if options["url"] is not None:
            address.remember(options["url"])
        link = pairing.new_link()
        if options["json"]:
            self.print_json({"link": link})
        else:
            self.stdout.write(pairing.invitation(link))
