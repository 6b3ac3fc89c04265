"""Raw connections, throwaway certificates and neighbouring programs, all on loopback."""

import errno
import http.client
import json
import socket
import ssl
import subprocess
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from tests.harness import eventually, unavailable


def connect(port, source="127.0.0.1"):
    try:
        return socket.create_connection(("127.0.0.1", port), timeout=30, source_address=(source, 0))
    except OSError as error:
        if error.errno == errno.EADDRNOTAVAIL and source != "127.0.0.1":
            unavailable(f"There is no address {source}. On macOS, run `sudo ifconfig lo0 alias {source} up`.")
        raise


def answer_on(connection):
    """The next answer, as (status, JSON)."""
    answer = http.client.HTTPResponse(connection)
    answer.begin()
    return answer.status, json.loads(answer.read())


def refusal_on(connection):
    status, body = answer_on(connection)
    return status, body["error"]["code"]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def limited(**settings):
    """The `env` of an appliance whose rate limits are on."""
    return {"APPLIANCE_RATE_LIMITS": "on"} | {
        f"APPLIANCE_{name.upper()}": str(value) for name, value in settings.items()
    }


def self_signed(folder, name="site", days_old=0, days_left=30, passphrase=None):
    """A certificate for localhost, as the paths of its chain and its key."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    subject = x509.Name.from_rfc4514_string("CN=localhost")
    start, end = now - timedelta(days=days_old, minutes=1), now + timedelta(days=days_left)
    certificate = (
        x509.CertificateBuilder(subject, subject, key.public_key(), x509.random_serial_number(), start, end)
        .add_extension(x509.SubjectAlternativeName([x509.DNSName("localhost")]), critical=False)
        .sign(key, hashes.SHA256())
    )
    wrapping = serialization.BestAvailableEncryption(passphrase) if passphrase else serialization.NoEncryption()
    chain_file, key_file = folder / f"{name}.crt", folder / f"{name}.key"
    chain_file.write_bytes(certificate.public_bytes(serialization.Encoding.PEM))
    key_file.write_bytes(key.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, wrapping))
    return chain_file, key_file


def presented(port):
    """The certificate that a server shows, or None."""
    try:
        return x509.load_pem_x509_certificate(ssl.get_server_certificate(("127.0.0.1", port), timeout=10).encode())
    except OSError:
        return None


@contextmanager
def running(command, port, log, **options):
    """A program, from when it listens on `port` until the block ends."""
    with log.open("ab") as output:
        process = subprocess.Popen(command, stdout=output, stderr=output, **options)

    def is_up():
        assert process.poll() is None, log.read_text()
        return is_listening(port)

    try:
        eventually(is_up, 60)
        yield process
    finally:
        process.terminate()
        process.wait(30)
