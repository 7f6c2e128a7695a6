"""The web process: uvicorn, on the socket that the supervisor hands down."""

import logging
import socket
import sys
from http import HTTPStatus

import uvicorn

GRACE_S = 1  # an open event stream would otherwise hold up the exit for ever


def main(fd: int) -> None:
    # /healthz says 503 at every start, which Django would log as an error.
    logging.getLogger("django.request").addFilter(
        lambda record: getattr(record, "status_code", None) != HTTPStatus.SERVICE_UNAVAILABLE
    )
    config = uvicorn.Config(
        "agentdesk.asgi:application",
        lifespan="off",
        ws="none",
        access_log=False,  # it would hold sign-in links
        server_header=False,
        timeout_graceful_shutdown=GRACE_S,
    )
    uvicorn.Server(config).run([socket.socket(fileno=fd)])


if __name__ == "__main__":
    main(int(sys.argv[1]))
