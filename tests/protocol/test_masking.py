import re

import pytest

from appliance.protocol.masking import masked
from tests.client.credential_samples import CREDENTIALS, HARMLESS, made


@pytest.mark.parametrize("text", CREDENTIALS)
def test_no_part_of_a_credential_is_left_and_the_words_around_it_are(text):
    left = masked(f"Before it.\n{text}\nAfter it.")
    assert left.startswith("Before it.\n") and left.endswith("\nAfter it.") and "[masked]" in left
    assert not re.search(
        r"(?=[a-z]*[A-Z0-9])(?=[A-Z]*[a-z0-9])[A-Za-z0-9]{9}|swordfishes", left.replace("Authoriz", "")
    )
    assert masked(left) == left


def test_what_only_resembles_a_credential_is_kept():
    assert [masked(text) for text in HARMLESS] == HARMLESS


def test_a_label_stays_and_a_private_key_goes_with_all_its_lines():
    assert masked(f"Set api_key = '{made(32)}'.") == "Set api_key = '[masked]'."
    assert masked("Use postgres://ada:kettle9blue@db/muses.") == "Use postgres://ada:[masked]@db/muses."
    body = "\n".join([made(64), made(64), made(7) + "="])
    assert (
        masked(f"See\n-----BEGIN RSA PRIVATE KEY-----\n{body}\n-----END RSA PRIVATE KEY-----\nok")
        == "See\n[masked]\nok"
    )
    assert masked(f"-----BEGIN PRIVATE KEY-----\n{made(64)}\n{made(64)}\nand it was cut") == "[masked]\nand it was cut"
