"""Getting a certificate from an ACME certificate authority (RFC 8555), by the HTTP-01 challenge. The calls block."""

from pathlib import Path

from acme import challenges, client, crypto_util, errors, messages
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec
from josepy.errors import Error as JoseError
from josepy.jwa import ES256
from josepy.jwk import JWK

from appliance import __version__, files
from appliance.config.settings import Settings
from appliance.protocol.errors import Failure


def issue(settings: Settings, chain: Path, challenge_responses: dict[str, str]) -> None:
    """Write a new key and its certificate chain to the one file `chain`.

    While this runs, `challenge_responses` maps each challenge's path to the body that port 80 must serve for it.
    """
    key = _new_key()
    try:
        files.make_folder(chain.parent)
        acme = _acme_client(settings, chain.with_name("account.key"))
        order = acme.new_order(crypto_util.make_csr(key, [settings.domain]))
        for authorization in order.authorizations:
            if authorization.body.status != messages.STATUS_VALID:
                _answer_challenge(acme, authorization.body, challenge_responses)
        files.write(chain, key + acme.poll_and_finalize(order).fullchain_pem.encode(), replace=True)
    except errors.ValidationError as error:
        details = [
            str(challenge.error.detail)
            for failed in error.failed_authzrs
            for challenge in failed.body.challenges
            if challenge.error
        ]
        raise Failure(f"check that its DNS points here and that port 80 is open ({'; '.join(details)})") from None
    except errors.IssuanceError as error:
        raise Failure(str(error.error)) from None
    except (errors.Error, JoseError, OSError, ValueError) as error:
        raise Failure(f"{settings.acme_directory}: {str(error) or type(error).__name__}") from None
    finally:
        challenge_responses.clear()


def _new_key() -> bytes:
    return ec.generate_private_key(ec.SECP256R1()).private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )


def _acme_client(settings: Settings, account_key: Path) -> client.ClientV2:
    if not account_key.exists():
        files.write(account_key, _new_key(), replace=False)
    network = client.ClientNetwork(
        JWK.load(account_key.read_bytes()),
        alg=ES256,
        verify_ssl=settings.acme_ca_file or True,  # type: ignore[arg-type]  # It goes to requests, which takes a path.
        user_agent=f"musespace-appliance/{__version__}",
    )
    acme = client.ClientV2(client.ClientV2.get_directory(settings.acme_directory, network), network)
    try:
        acme.new_account(
            messages.NewRegistration.from_data(email=settings.acme_email or None, terms_of_service_agreed=True)
        )
    except errors.ConflictError as known:
        network.account = messages.RegistrationResource(body=messages.Registration(), uri=known.location)
    return acme


def _answer_challenge(
    acme: client.ClientV2, authorization: messages.Authorization, challenge_responses: dict[str, str]
) -> None:
    for offer in authorization.challenges:
        if isinstance(offer.chall, challenges.HTTP01):
            response, challenge_responses[offer.chall.path] = offer.response_and_validation(acme.net.key)
            acme.answer_challenge(offer, response)
            return
    raise Failure("the authority offers no HTTP-01 challenge")
