"""Where a broker is."""

from dataclasses import dataclass
from typing import Literal, Self
from urllib.parse import urlsplit

from bridge.model.errors import UsageError

MqttVersion = Literal["auto", "5", "3.1.1"]

LOOPBACK = "127.0.0.1"
DEFAULT_PORT = 1883
DEFAULT_BROKER = f"mqtt://{LOOPBACK}:{DEFAULT_PORT}"


@dataclass(frozen=True, slots=True)
class Broker:
    host: str
    port: int = DEFAULT_PORT
    version: MqttVersion = "auto"  # auto: 5, or 3.1.1 if the broker does not speak it

    @classmethod
    def parse(cls, url: str, version: MqttVersion = "auto") -> Self:
        """Takes mqtt://host:port. The scheme and the port may be left out."""
        if "@" in url:
            raise UsageError("bad_broker", "A broker's address cannot hold a user or a password.")
        text = url.strip()
        try:
            parts = urlsplit(text if "://" in text else f"mqtt://{text}")
            extra = parts.path.strip("/") or parts.query or parts.fragment
            if parts.scheme == "mqtt" and parts.hostname and parts.port != 0 and not extra:
                parts.hostname.encode("idna")  # the resolver would raise the same ValueError
                return cls(parts.hostname, parts.port or DEFAULT_PORT, version)
        except ValueError:
            pass
        raise UsageError(
            "bad_broker",
            f"{url!r} is not a broker's address. Write mqtt://HOST:PORT, as in {DEFAULT_BROKER}.",
        )

    @property
    def url(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"mqtt://{host}:{self.port}"

    def __str__(self) -> str:
        return self.url
