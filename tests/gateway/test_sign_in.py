"""Signing in through OpenID Connect, against npm's oidc-provider."""

import ssl
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import parse_qsl

import httpx
import pytest
from playwright.sync_api import expect

from inkverify.gateway.settings import GatewaySettings
from inkverify.gateway.sign_in import SignIn, role_in
from inkverify.local.process import Process, free_port, listens
from inkverify.store.sealing import Keyring
from tests.acting import eventually
from tests.gateway.browsing import chromium
from tests.gateway.rig import Gateway, npm_package, with_keys


@pytest.fixture(scope="module")
def sso(live, tmp_path_factory):
    port = free_port()
    client = {"oidc_client_id": "gateway", "oidc_client_secret": "a-client-secret"}
    with closing(live.branch()) as branch:
        flags = ("--oidc-issuer", f"http://127.0.0.1:{port}", "--oidc-roles-claim", "realm_access.roles")
        gateway = Gateway(branch, *flags, log_level="DEBUG", **client)
        gateway.issuer = flags[1]
        script, packages = Path(__file__).with_name("provider.mjs"), npm_package("oidc-provider", "9.16.1")
        command = ["node", script, packages, str(port), f"{gateway.url}/auth/callback"]
        gateway.provider = Process(
            "provider", command, tmp_path_factory.mktemp("oidc") / "log", lambda: listens(port)
        )
        branch.adopt(gateway.provider)
        gateway.provider.start()
        yield gateway.ready()


@pytest.fixture
def browser():
    with httpx.Client(trust_env=False, timeout=60) as browser:
        yield browser


def way_back(browser, gateway, person):
    """Go through the provider's pages, as far as the address that it sends the browser back to."""
    response = browser.get(f"{gateway.url}/auth/login")
    forms = iter([{"prompt": "login", "login": person, "password": "any"}, {"prompt": "consent"}])
    while not (response.next_request and response.next_request.url.path == "/auth/callback"):
        following = response.next_request
        response = browser.send(following) if following else browser.post(response.url, data=next(forms))
    return response.next_request.url


def arrival(browser, url):
    console = browser.get(url).next_request.url
    assert (console.path, console.query) == ("/console", b"")
    return dict(parse_qsl(console.fragment))


def test_an_analyst_signs_in_acts_in_their_own_name_and_signs_out(sso, gateway, browser, signer):
    assert [one.call(None, "/auth/provider").json()["sign_in"] for one in (sso, gateway)] == [True, False]
    key = arrival(browser, way_back(browser, sso, "u-1"))["key"]
    me = gateway.call(key, "/v1/me").json()
    assert (me["name"], me["role"]) == ("Analyst One", "analyst")
    assert (
        timedelta(hours=7.9)
        < datetime.fromisoformat(me["expires_at"]) - datetime.now(UTC)
        < timedelta(hours=8)
    )
    assert gateway.call(key, f"/v1/signers/{signer}/unlock", {}).json()["actor"] == "Analyst One (u-1)"
    assert gateway.call(key, f"/v1/signers/{signer}/erase", {}).status_code == 403
    assert sso.call(key, "/v1/sign_out", {}).status_code == 204
    eventually(lambda: gateway.call(key, "/v1/me").status_code == 401, 3)
    log = sso.process.log.read_text()
    assert not [
        secret for secret in (key, "a-client-secret", "code_verifier", "access_token") if secret in log
    ]


def test_the_console_leads_to_the_provider_and_back_and_shows_the_name(sso):
    with chromium() as browser:
        page = browser.new_page()
        page.route(lambda url: "//127.0.0.1:" not in url, lambda route: route.abort())  # the provider's fonts
        page.goto(f"{sso.url}/console")
        page.get_by_role("link", name="Sign in").click()
        page.locator("[name=login]").fill("u-1")
        page.locator("[name=password]").fill("any")
        page.get_by_role("button", name="Sign-in").click()
        page.get_by_role("button", name="Continue").click()
        expect(page.get_by_text("Analyst One")).to_be_visible(timeout=60_000)
        assert "key=" not in page.url
        page.get_by_role("button", name="Sign out").click()
        page.get_by_role("link", name="Sign in").wait_for()


def test_the_claim_gives_the_role(sso, browser):
    assert (
        sso.call(arrival(browser, way_back(browser, sso, "u-2"))["key"], "/v1/me").json()["role"] == "office"
    )
    browser.cookies.clear()
    assert "lacks the role inkverify-analyst" in arrival(browser, way_back(browser, sso, "u-3"))["refused"]


def test_only_the_browser_that_began_a_sign_in_can_finish_it_and_only_once(sso, browser):
    url = way_back(browser, sso, "u-1")
    with httpx.Client(trust_env=False, timeout=60) as another:
        assert "not begun here" in arrival(another, url)["refused"]
        another.get(f"{sso.url}/auth/login")
        assert "not begun here" in arrival(another, url)["refused"]
        another.cookies = httpx.Cookies(browser.cookies)
        assert "key" in arrival(browser, url)
        assert "could not be used" in arrival(another, url)["refused"]


def test_a_provider_that_is_away_is_named_as_the_cause(sso, browser):
    url = way_back(browser, sso, "u-1")
    sso.provider.stop()
    try:
        assert "identity provider could not be used" in arrival(browser, url)["refused"]
    finally:
        sso.provider.start()


async def test_a_sign_in_does_not_read_the_certificate_authorities_again(sso, monkeypatch):
    store = SimpleNamespace(keys=SimpleNamespace(keyring=Keyring([bytes(32)])))
    settings = GatewaySettings.load(oidc_issuer=sso.issuer, oidc_client_id="gateway")
    flow = SignIn(SimpleNamespace(settings=settings, store=store), sso.issuer)
    monkeypatch.setattr(ssl.SSLContext, "load_verify_locations", lambda *_, **__: pytest.fail("read again"))
    response = await flow.begin(SimpleNamespace(url=SimpleNamespace(netloc="gateway.example")))
    assert response.headers["location"].startswith(sso.issuer)


def test_signing_out_leaves_an_issued_key_alone(gateway):
    assert gateway.call("analyst", "/v1/sign_out", {}).status_code == 204
    keys = {key.id: key for key in with_keys(gateway.stack, lambda keys: keys.all())}
    assert keys[gateway.keys["analyst"].split("_")[1]].revoked_at is None


@pytest.mark.parametrize(
    ("claim", "claims", "role"),
    [
        ("roles", {"roles": "inkverify-analyst"}, "analyst"),
        ("https://shop.example/roles", {"https://shop.example/roles": ["inkverify-office"]}, "office"),
        ("roles", {"roles": "not-inkverify-office"}, None),
        ("a.b", {"a": ["inkverify-office"]}, None),
        ("roles", {}, None),
    ],
)
def test_a_role_is_a_whole_value_of_the_claim(claim, claims, role):
    assert role_in(claims, GatewaySettings.load(oidc_roles_claim=claim)) == role


def test_a_provider_needs_tls_and_a_client_id():
    with pytest.raises(ValueError, match="should begin with https"):
        GatewaySettings.load(oidc_issuer="http://id.example", oidc_client_id="gateway")
    with pytest.raises(ValueError, match="need each other"):
        GatewaySettings.load(oidc_issuer="https://id.example")
