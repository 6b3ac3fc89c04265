import json
import os
import re
import tomllib
from pathlib import Path

import pytest

from appliance.config import settings_file
from appliance.config.datadir import DataDir
from appliance.config.settings import Settings
from appliance.protocol.errors import BadUsage
from tests.harness import ROOT

CLEAN = f"""origin = "https://muses.example"
backups = "{Path.home().resolve()}/archives"
hosted_memory = true
backup_days = 14
registration = "invite"
trusted_proxies = "127.0.0.1/32,10.0.0.0/8"
"""


@pytest.fixture
def data(tmp_path, monkeypatch):
    for variable in [variable for variable in os.environ if variable.startswith("APPLIANCE_")]:
        monkeypatch.delenv(variable)
    (tmp_path / "musespace").mkdir()
    return DataDir(tmp_path / "musespace")


def loaded(data, text, **flags):
    data.settings.write_bytes(text if isinstance(text, bytes) else text.encode())
    return settings_file.load(data, settings_file.from_flags(flags))


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.replace("\n", "\r\n"),
        "\ufeff" + CLEAN,
        CLEAN.replace("https://muses.example", " HTTPS://Muses.Example:443/"),
        CLEAN.replace(f"{Path.home().resolve()}/archives", "~/archives/"),
        CLEAN.replace("hosted_memory = true", 'Hosted-Memory = "Yes"'),
        CLEAN.replace("14", '"14"'),
        CLEAN.replace('"invite"', '"Invite"'),
        CLEAN.replace('"127.0.0.1/32,10.0.0.0/8"', '["127.0.0.1", "10.1.2.3/8"]'),
        CLEAN + 'domain = ""\nversion = "1"',
    ],
    ids=range(9),
)
def test_a_file_as_people_save_it_means_the_same_as_a_clean_one(data, saved):
    assert saved != CLEAN
    assert loaded(data, saved) == loaded(data, CLEAN)


@pytest.mark.parametrize(
    "line",
    [
        'listen = "8080"',
        'listen = "localhost:70000"',
        'listen = "a..b:80"',
        'listen = "[:::]:80"',
        'origin = "muses.example"',
        'origin = "https://muses.example/path"',
        'backups = "ftp://somewhere"',
        'backups = "a\\u0000b"',
        'backups = "s3://"',
        'authority = "~nobody-at-all/journal"',
        "backup_days = 0",
        "backup_days = true",
        "backup_hours = nan",
        'hosted_memory = "perhaps"',
        'registration = "sometimes"',
        'registration = ""',
        'domain = "muses.example:443"',
        'domain = "../../etc"',
        'domain = "192.0.2.1"',
        'trusted_proxies = "nginx"',
        'acme_directory = "example.org/directory"',
        "muse_requests_per_minute = 0",
        "operator_statement = [1]",
        "listen.port = 80",
    ],
)
def test_a_wrong_value_is_refused_by_name(data, line):
    with pytest.raises(BadUsage, match=f"The setting {re.match('[a-z_]+', line)[0]} = .* in .*appliance.toml is wrong"):
        loaded(data, line)


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("hosted_memroy = true", "did you mean hosted_memory"),
        ("backup_days = 1\nbackup-days = 2", "twice"),
        ("origin = https://muses.example", "line 1"),
        (CLEAN.encode("utf-16"), "UTF-8"),
        ("version = 2", "version 2"),
        ('authority = "journal"', "must be outside"),
    ],
    ids=range(6),
)
def test_a_file_that_cannot_be_followed_says_why(data, text, complaint):
    with pytest.raises(BadUsage, match=complaint):
        loaded(data, text)


def test_flags_come_before_variables_and_those_before_the_file(data, monkeypatch):
    saved = 'listen = "127.0.0.1:1"'
    monkeypatch.setenv("APPLIANCE_LISTEN", "")
    assert loaded(data, saved).origin == "http://127.0.0.1:1"
    monkeypatch.setenv("APPLIANCE_LISTEN", "127.0.0.1:2")
    assert loaded(data, saved, listen=None).origin == "http://127.0.0.1:2"
    assert loaded(data, saved, listen="127.0.0.1:3").origin == "http://127.0.0.1:3"


def test_a_domain_is_enough_for_https(data):
    settings = loaded(data, 'domain = "https://Müses.Example/"')
    assert (settings.origin, settings.listen, settings.http_listen) == (
        "https://xn--mses-0ra.example",
        "[::]:443",
        "[::]:80",
    )


def test_a_link_to_a_certificate_is_kept_so_that_renewals_are_seen(data):
    (data.path / "live.pem").symlink_to("archive-1.pem")
    assert loaded(data, 'tls_certificate = "live.pem"').tls_certificate == str(data.path / "live.pem")


def test_config_saves_one_setting_keeps_the_rest_and_shows_where_each_comes_from(new_appliance):
    site = new_appliance()
    site.data.mkdir()
    toml = site.data / "appliance.toml"
    toml.write_bytes('\ufeff# Mine.\r\nBackup-Days = "soon"\r\nresidents = true\r\n'.encode())
    statement = 'Run by "Ada" \\ at home.\nNo promises.'
    site.run("config", "set", "backup-days", "14")
    site.run("config", "set", "operator_statement", statement)
    site.run("config", "set", "residents", "")
    assert "backup_days" in site.run("config", "set", "backup_days", "0", exits=2).stderr
    assert tomllib.loads(toml.read_text()) == {"backup_days": 14, "operator_statement": statement}
    assert "# Mine." in toml.read_text()

    shown = site.run("config", "show").stdout
    assert "backup_days = 14  # appliance.toml" in shown
    assert "rate_limits = false  # APPLIANCE_RATE_LIMITS" in shown
    assert tomllib.loads(shown) == site.json("config", "show")


def test_an_unknown_variable_stops_the_start(new_appliance):
    site = new_appliance(env={"APPLIANCE_ORGIN": "https://muses.example"})
    assert "did you mean origin" in site.run("serve", exits=2).stderr
    assert not site.data.exists()


def test_the_reference_gives_every_setting_with_its_default_and_meaning():
    rows = re.findall(
        r"^\| `(\w+)` \| (.*?) \| (.*) \|$", (ROOT / "docs/reference/settings.md").read_text(), re.MULTILINE
    )
    documented = {name: (default, meaning) for name, default, meaning in rows}
    assert documented.keys() == settings_file.FIELDS.keys()
    for name, (default, meaning) in documented.items():
        value = getattr(Settings(), name)
        assert default == ("" if value == "" else f"`{json.dumps(value)}`"), name
        assert meaning.startswith(settings_file.FIELDS[name].type.__metadata__[0].description), name


def test_the_table_of_limits_gives_the_defaults():
    rows = re.findall(
        r"^\| [^|]+ \| ([\d,]+) [^|]*\| [^|]+ \| `(\w+)` \|$",
        (ROOT / "docs/reference/limits.md").read_text(),
        re.MULTILINE,
    )
    stated = {name: int(figure.replace(",", "")) for figure, name in rows}
    assert stated.keys() >= {name for name in settings_file.FIELDS if re.search("_per_|^max_|_mb$", name)}
    assert stated == {name: getattr(Settings(), name) for name in stated}
