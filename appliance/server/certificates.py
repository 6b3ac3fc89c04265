"""The certificate that HTTPS is served with: the operator's own, or the one that ACME keeps in DIR/tls/."""

from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

from appliance.protocol.errors import BadUsage
from appliance.storage.datadir import DataDir
from appliance.storage.settings import Settings

if TYPE_CHECKING:
    from cryptography import x509


def chain_file(data: DataDir, settings: Settings) -> Path | None:
    """None where this server does not speak HTTPS itself."""
    if settings.tls_certificate:
        return Path(settings.tls_certificate)
    return data.path / "tls" / f"{settings.domain}.pem" if settings.domain else None


def leaf(chain: Path) -> "x509.Certificate":
    from cryptography import x509

    try:
        return x509.load_pem_x509_certificates(chain.read_bytes())[0]
    except ValueError:
        raise BadUsage(f"{chain} holds no certificate in PEM form.") from None


def expiry(data: DataDir, settings: Settings) -> datetime | None:
    """None if there is no certificate, or none yet. A file that holds something else is BadUsage."""
    chain = chain_file(data, settings)
    return leaf(chain).not_valid_after_utc if chain and chain.exists() else None
