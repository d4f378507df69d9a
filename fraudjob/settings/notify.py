"""[email] and [notify]: who is told of a run, and how."""

from typing import Annotated, Literal, Self
from urllib.parse import quote

from pydantic import AfterValidator, Field, model_validator

from fraudjob.settings.base import Section
from fraudjob.settings.values import Address, Addresses, secure_url, web_address


class Email(Section):
    to: Addresses = []
    on_attention: Addresses = []
    on_held: Addresses = []
    on_failed: Addresses = []
    sender: Address = "fraudjob@localhost"
    host: str | None = None
    port: Annotated[int, Field(ge=1, le=65535)] | None = None
    security: Literal["starttls", "tls", "none"] = "starttls"
    ca_file: str | None = None
    attach_queue: bool = False
    ehlo_name: Annotated[str, Field(pattern=r"^[!-~]+$")] | None = None
    oauth_token_url: Annotated[str, AfterValidator(secure_url)] | None = None
    oauth_client_id: str | None = None
    oauth_scope: str | None = None

    @model_validator(mode="after")
    def _whole_oauth_client(self) -> Self:
        if bool(self.oauth_token_url) != bool(self.oauth_client_id):
            raise ValueError("set both oauth_token_url and oauth_client_id, or neither")
        return self

    def recipients(self, verdict: str) -> list[str]:
        """Return who gets the mail of a run with this verdict."""
        return list(dict.fromkeys([*self.to, *getattr(self, f"on_{verdict}", ())]))


class Notify(Section):
    chat: bool = False
    link: Annotated[str, AfterValidator(web_address)] | None = None  # where out/ can be reached

    def link_to(self, path: str) -> str | None:
        """Return the address of a file in out/, if there is one.

        >>> Notify(link="https://example.com/fraud/").link_to("out/0007/report.html")
        'https://example.com/fraud/0007/report.html'
        """
        return self.link and f"{self.link.rstrip('/')}/{quote(path.removeprefix('out/'))}"
