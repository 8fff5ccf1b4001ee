"""Compose has no default password, and gives each container only its own secrets."""

import re
from pathlib import Path

import yaml

TEXT = (Path(__file__).parents[2] / "docker-compose.yml").read_text()
SERVICES = yaml.safe_load(TEXT)["services"]


def test_no_password_has_a_default():
    assert set(re.findall(r"\$\{\w+(..)", TEXT)) == {":?"}


def test_each_container_gets_only_its_own_secrets():
    ours = {name: service for name, service in SERVICES.items() if "build" in service}
    assert {file["path"] for each in ours.values() for file in each["env_file"]} == {"offturn.env"}
    given = {name: set(each["environment"]) - {"OFFTURN_REDIS_URL"} for name, each in ours.items()}
    assert given == {
        "worker": {
            "OFFTURN_DATABASE_URL",
            "ANTHROPIC_API_KEY",
            "OFFTURN_OPENAI_API_KEY",
            "OFFTURN_SECRET_KEY",
        },
        "api": {"OFFTURN_DATABASE_URL", "OFFTURN_API_TOKEN"},
        "proxy": {"OFFTURN_PROXY_TOKEN"},
        "discord": {"OFFTURN_DISCORD_TOKEN"},
        "telegram": {"OFFTURN_TELEGRAM_TOKEN"},
    }


def test_redis_has_an_event_on_disk_before_it_acknowledges_it():
    assert "--appendonly yes --appendfsync always" in " ".join(SERVICES["redis"]["command"])
