"""The certificate that HTTPS is served with: the operator's own, or the one that ACME keeps in DIR/tls/."""

import logging
import ssl
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn
from urllib.parse import urlsplit

from appliance.config.datadir import DataDir
from appliance.config.settings import Settings
from appliance.protocol.errors import BadUsage

if TYPE_CHECKING:
    from cryptography import x509

log = logging.getLogger(__name__)


def chain_file(data: DataDir, settings: Settings) -> Path | None:
    """The path of the certificate chain, or None if this server does not serve HTTPS itself."""
    if settings.uses_acme:  # One folder per issuer, so that a staging certificate is not served after a switch.
        return data.path / "tls" / str(urlsplit(settings.acme_directory).hostname) / f"{settings.domain}.pem"
    return Path(settings.tls_certificate) if settings.tls_certificate else None


def leaf(chain: Path) -> "x509.Certificate":
    from cryptography import x509

    try:
        return x509.load_pem_x509_certificates(chain.read_bytes())[0]
    except ValueError:
        raise BadUsage(f"{chain} holds no certificate in PEM form.") from None


def expiry(data: DataDir, settings: Settings) -> datetime | None:
    """When the certificate expires, or None if there is none. Raises BadUsage if the file holds something else."""
    chain = chain_file(data, settings)
    return leaf(chain).not_valid_after_utc if chain and chain.exists() else None


class Certificate:
    """Reloads its files when they change, so that a renewal, by ACME or by the operator's tool, needs no restart."""

    def __init__(self, chain: Path, key: Path) -> None:
        self._chain, self._key = chain, key
        self._context: ssl.SSLContext | None = None
        self._loaded_stamp = self._file_stamp()

    @classmethod
    def of(cls, data: DataDir, settings: Settings) -> "Certificate | None":
        if (chain := chain_file(data, settings)) is None:
            return None
        certificate = cls(chain, Path(settings.tls_key or chain))
        try:
            certificate._load()
        except BadUsage:
            if not settings.uses_acme:
                raise
        return certificate

    def context(self) -> ssl.SSLContext | None:
        if (stamp := self._file_stamp()) != self._loaded_stamp:
            self._loaded_stamp = stamp
            try:
                self._load()
            except BadUsage as error:  # Perhaps only one of the two files has been replaced so far.
                log.warning("Keeping the earlier certificate. %s", error)
        return self._context

    def _file_stamp(self) -> object:
        try:
            return [
                (found.st_ino, found.st_ctime_ns, found.st_size) for found in map(Path.stat, (self._chain, self._key))
            ]
        except OSError:
            return None

    def _load(self) -> None:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.minimum_version = ssl.TLSVersion.TLSv1_2
        context.set_alpn_protocols(["http/1.1"])
        try:
            context.load_cert_chain(self._chain, self._key, password=_no_passphrase)
        except OSError as error:
            cause = "they are not a PEM chain and its key" if isinstance(error, ssl.SSLError) else error.strerror
            raise BadUsage(f"tls_certificate {self._chain} and tls_key {self._key} cannot be used: {cause}.") from None
        self._context = context


def _no_passphrase() -> NoReturn:
    raise BadUsage("tls_key has a passphrase, which a server cannot type; remove it with `openssl pkey`.")
