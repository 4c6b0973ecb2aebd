"""Analysts sign in through OpenID Connect, and leave with a key in their own name that expires.

So nothing else in the gateway knows of sign-ins, and `inkverify keys revoke` ends one like any key.
"""

import hmac
import json
import logging
from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from typing import Any
from urllib.parse import urlencode

import httpx2
from authlib.common.errors import AuthlibBaseError
from authlib.integrations.starlette_client import OAuth
from fastapi import APIRouter
from pydantic import BaseModel, Field
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from inkverify.gateway.guard import Admitted, GuardedRoute, open_to
from inkverify.gateway.problems import FORESEEN, as_problem, forbidden
from inkverify.gateway.services import Services, services_of
from inkverify.gateway.settings import GatewaySettings
from inkverify.store.api_keys import Role
from inkverify.store.sealing import Seal
from inkverify_schemas.fields import Moment
from inkverify_schemas.limits import MAX_ID_LENGTH

log = logging.getLogger(__name__)

router = APIRouter(prefix="/v1", route_class=GuardedRoute, tags=["callers"])

_COOKIE = "inkverify-sign-in"
_COOKIE_S = 600


class Me(BaseModel):
    name: str
    role: Role
    expires_at: Moment | None = Field(description="When the key ends, if it ever does")


@router.get("/me", openapi_extra=open_to("backend", "analyst", "office"))
async def show_caller(request: Admitted) -> Me:
    """Whose key this is."""
    return Me(**vars(request.caller.key))


@router.post("/sign_out", status_code=204, openapi_extra=open_to("analyst", "office"))
async def sign_out(request: Admitted) -> None:
    """Revoke the key of a sign-in. One from `inkverify keys new` may be in other hands too, and is left alone."""
    if request.caller.key.subject:
        await services_of(request).api_keys.revoke(request.caller.key.id)


def role_in(claims: Mapping[str, Any], settings: GatewaySettings) -> Role | None:
    """The claim's name may be a URL, as with Auth0, or a path with dots, as with Keycloak."""
    held: Any = claims
    name = settings.oidc_roles_claim
    for part in [name] if name in claims else name.split("."):
        held = held.get(part) if isinstance(held, Mapping) else None
    values = held if isinstance(held, list) else [held]
    return (
        "office" if settings.oidc_office in values else "analyst" if settings.oidc_analyst in values else None
    )


def _to_console(**fragment: str) -> Response:
    response = RedirectResponse(f"../console#{urlencode(fragment)}", 303)
    response.delete_cookie(_COOKIE, path="/auth")
    return response


class SignIn:
    """The authorization code flow with PKCE. Its state waits in a sealed cookie, so any gateway can finish it."""

    def __init__(self, services: Services, issuer: str) -> None:
        self._services, self._settings = services, (settings := services.settings)
        self._seal = Seal(services.store.keys.keyring, "sign-ins")
        self._provider = OAuth().register(
            "provider",
            server_metadata_url=f"{issuer.rstrip('/')}/.well-known/openid-configuration",
            client_id=settings.oidc_client_id,
            client_secret=settings.oidc_client_secret and settings.oidc_client_secret.get_secret_value(),
            client_kwargs={
                "scope": settings.oidc_scopes,
                "code_challenge_method": "S256",
                "timeout": 10,
                # Authlib makes a client for each call, and each would hold up the tills to read every CA again.
                "verify": httpx2.create_ssl_context(),
            },
        )

    async def begin(self, request: Request) -> Response:
        secure = bool(self._settings.tls_cert_file or self._settings.plain_http)
        back = f"{'https' if secure else 'http'}://{request.url.netloc}/auth/callback"
        try:
            flow = await self._provider.create_authorization_url(back)
        except (httpx2.HTTPError, ValueError) as error:
            return self._failed(error)
        response = RedirectResponse(flow.pop("url"), 303)
        sealed = self._seal.encrypt(_COOKIE, json.dumps(flow | {"back": back}).encode())
        cookie = urlsafe_b64encode(sealed).decode().rstrip("=")
        response.set_cookie(_COOKIE, cookie, _COOKIE_S, path="/auth", secure=secure, httponly=True)
        return response

    async def finish(self, request: Request) -> Response:
        try:
            flow = self._flow(request)
            if "code" not in request.query_params:
                raise forbidden("the identity provider did not sign you in")
            return _to_console(
                key=await self._new_key(await self._claims(request.query_params["code"], flow))
            )
        except FORESEEN as error:
            return _to_console(refused=as_problem(error).detail)
        except (AuthlibBaseError, httpx2.HTTPError, ValueError) as error:
            return self._failed(error)

    def _flow(self, request: Request) -> dict[str, str]:
        """What this browser began. Without the check, a link could sign an analyst in as someone else."""
        try:
            sealed = urlsafe_b64decode(request.cookies.get(_COOKIE, "") + "==")
            flow: dict[str, str] = json.loads(self._seal.decrypt(_COOKIE, sealed))
        except ValueError:
            flow = {}
        if not flow or not hmac.compare_digest(
            flow["state"].encode(), request.query_params.get("state", "").encode()
        ):
            raise forbidden("this sign-in was not begun here, or took too long: sign in again")
        return flow

    async def _claims(self, code: str, flow: Mapping[str, str]) -> Mapping[str, Any]:
        provider = self._provider
        token = await provider.fetch_access_token(
            flow["back"], code=code, code_verifier=flow["code_verifier"]
        )
        if not (claims := await provider.parse_id_token(token, flow["nonce"])):
            raise ValueError("it sent no ID token")
        # Some providers put the claims in the ID token, and others only here.
        if "userinfo_endpoint" in await provider.load_server_metadata():
            return {**await provider.userinfo(token=token | {"userinfo": claims}), **claims}
        return dict(claims)

    async def _new_key(self, claims: Mapping[str, Any]) -> str:
        settings, subject = self._settings, str(claims["sub"])
        if (role := role_in(claims, settings)) is None:
            raise forbidden(
                f"your account lacks the role {settings.oidc_analyst}: ask your administrator for it"
            )
        name = claims.get("name") or claims.get("preferred_username") or claims.get("email") or subject
        expires_at = datetime.now(UTC) + timedelta(hours=settings.oidc_hours)
        key, secret = await self._services.api_keys.create(
            str(name)[:MAX_ID_LENGTH], role, expires_at=expires_at, subject=subject
        )
        log.info("%s signed in as %s, with key %s", subject, role, key.id)
        return secret

    def _failed(self, error: Exception) -> Response:
        log.warning("a sign-in failed at the identity provider: %s: %s", type(error).__name__, error)
        return _to_console(refused="the identity provider could not be used: the gateway's log says why")
