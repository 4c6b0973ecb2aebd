"""The deployment's files against the code that they speak of. deploy/validate.sh checks their syntax."""

import json
import re
from pathlib import Path

import click
import pytest
import yaml
from prometheus_client import REGISTRY

from inkverify import telemetry
from inkverify.cli import main
from inkverify.gateway import metrics
from inkverify.gateway.settings import GatewaySettings
from inkverify.ledger import metrics as ledger_metrics
from inkverify.settings import LedgerProcessSettings, WorkerSettings

ROOT = Path(__file__).parents[2]
COMPOSE = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]
MANIFESTS = sorted((ROOT / "deploy/kubernetes").iterdir())
ALERTS = yaml.safe_load((ROOT / "deploy/prometheus/alerts.yml").read_text())["groups"][0]["rules"]
PANELS = json.loads((ROOT / "deploy/grafana/dashboard.json").read_text())["panels"]
QUERIES = [rule["expr"] for rule in ALERTS] + [
    target["expr"] for panel in PANELS for target in panel["targets"]
]
MANUAL = ROOT / "docs/operations.md"


def series():
    """The labels of every series that a worker, a gateway or a ledger can expose."""
    endings = {"counter": ["_total"], "gauge": [""], "histogram": ["_bucket", "_count", "_sum"]}
    labels = {
        getattr(m, "_name", None): getattr(m, "_labelnames", ())
        for m in (vars(telemetry) | vars(metrics) | vars(ledger_metrics)).values()
    }
    return {
        family.name + ending: {"job", "le", *labels.get(family.name, ())}
        for registry in (REGISTRY, metrics.REGISTRY, ledger_metrics.REGISTRY)
        for family in registry.collect()
        for ending in endings[family.type]
    }


def test_alerts_and_panels_name_only_metrics_and_labels_that_exist():
    known = series()
    for query in QUERIES:
        names = re.findall(r"\b(?:inkverify|process)_\w+", query)
        assert names or query.startswith("up{")
        assert set(names) <= known.keys()
        used = re.findall(r'(\w+)[=!]~?=?"', query) + re.findall(
            r"\w+", " ".join(re.findall(r"by \((.*?)\)", query))
        )
        assert set(used) <= {"job"}.union(*[known[name] for name in names]), query


@pytest.mark.parametrize("path", [MANUAL, ROOT / "deploy/kubernetes/worker.yaml"], ids=lambda path: path.name)
def test_other_files_name_only_metrics_that_exist(path):
    named = set(re.findall(r"\binkverify_\w*[a-z]\b", path.read_text()))
    assert named
    assert named <= {name.removesuffix("_count") for name in series()}


def test_manual_explains_every_alert_and_no_other():
    assert set(re.findall(r"`(Inkverify\w+)`", MANUAL.read_text())) == {rule["alert"] for rule in ALERTS}


def test_no_page_names_an_alert_that_does_not_exist():
    pages = "".join(page.read_text() for page in MANUAL.parent.glob("*.md"))
    assert set(re.findall(r"`(Inkverify\w+)`", pages)) <= {rule["alert"] for rule in ALERTS}


def test_every_variable_is_a_setting():
    settings = {
        name.upper()
        for model in (WorkerSettings, GatewaySettings, LedgerProcessSettings)
        for name in model.model_fields
    }
    paths = [ROOT / "docker-compose.yml", ROOT / "deploy/Dockerfile", MANUAL, *MANIFESTS]
    assert {name for path in paths for name in re.findall(r"INKVERIFY_(\w+)", path.read_text())} <= settings


def test_every_container_runs_a_command_with_flags_that_exist():
    pods = [
        document["spec"].get("jobTemplate", document)["spec"]["template"]["spec"]
        for path in MANIFESTS
        for document in yaml.safe_load_all(path.read_text())
        if "spec" in document and {"template", "jobTemplate"} & document["spec"].keys()
    ]
    lines = [pod["containers"][0]["args"] for pod in pods]
    lines += [service["command"] for service in COMPOSE.values() if "build" in service]
    assert len(lines) == 9
    for name, *flags in lines:
        main.get_command(click.Context(main), name).make_context(name, flags)


def test_compose_opens_only_loopback_and_has_no_default_secret():
    ports = [port for service in COMPOSE.values() for port in service.get("ports", ())]
    assert ports
    assert all(port.startswith("127.0.0.1:") for port in ports)
    secrets = [
        value
        for service in COMPOSE.values()
        for name, value in service.get("environment", {}).items()
        if re.search("PASSWORD|AUTH|_KEY|_REDIS|_LEDGER", name)
    ]
    assert secrets
    assert all(re.search(r"\$\{\w+:\?", value) for value in secrets)
