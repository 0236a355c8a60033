"""Builds the OpenAPI document from the schemas that the routes use."""

from importlib.metadata import version
from typing import Any

from aiohttp import web
from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from jobbot.web.schemas import Destination, Error, WatchDetails, WatchRequest, WatchView

Json = dict[str, Any]

ERRORS = {
    401: "The token is missing or wrong.",
    404: "There is no such thing, or these routes are off.",
    413: "The body is too large.",
    422: "A field is wrong, or names no channel or person.",
    429: "Too many requests. See Retry-After.",
    503: "The database failed, or Slack could not look up a name. Send it again.",
}


async def serve(_: web.Request) -> web.Response:
    return web.json_response(document())


def document() -> Json:
    models = (WatchRequest, WatchView, WatchDetails, Error)
    _, schemas = models_json_schema(
        [(model, "validation") for model in models], ref_template="#/components/schemas/{model}"
    )
    create = _operation(
        "Watch jobs",
        {201: _reply("Stored.", WatchView), 200: _reply("Already being watched.", WatchView)},
        requestBody={"required": True, "content": _json(WatchRequest)},
    )
    destination = Destination.model_json_schema()["properties"]
    hook = _operation(
        "Poll a job at once, and adopt it if it is unknown",
        {200: {"description": "The job will be polled."}},
        security=[{"hookSecret": []}],
        parameters=[
            _in_path("backend"),
            *({"name": name, "in": "query", "schema": each} for name, each in destination.items()),
        ],
        requestBody={"required": True, "content": {"application/json": {"schema": {}}}},
    )
    return {
        "openapi": "3.1.0",
        "info": {"title": "jobbot", "version": version("jobbot")},
        "security": [{"apiToken": []}],
        "paths": {
            "/api/v1/watches": {"post": create},
            "/api/v1/watches/{id}": {
                "parameters": [_in_path("id")],
                "get": _operation("Read a watch", {200: _reply("The watch.", WatchDetails)}),
                "delete": _operation("Stop a watch", {200: _reply("The watch.", WatchView)}),
            },
            "/hooks/{backend}": {"post": hook},
        },
        "components": {
            "schemas": schemas["$defs"],
            "securitySchemes": {
                "apiToken": {"type": "http", "scheme": "bearer"},
                "hookSecret": {"type": "apiKey", "in": "query", "name": "token"},
            },
        },
    }


def _operation(summary: str, replies: dict[int, Json], **more: object) -> Json:
    replies |= {status: _reply(meaning, Error) for status, meaning in ERRORS.items()}
    return {"summary": summary, "responses": {str(k): v for k, v in replies.items()}, **more}


def _reply(description: str, model: type[BaseModel]) -> Json:
    return {"description": description, "content": _json(model)}


def _json(model: type[BaseModel]) -> Json:
    return {"application/json": {"schema": {"$ref": f"#/components/schemas/{model.__name__}"}}}


def _in_path(name: str) -> Json:
    return {"name": name, "in": "path", "required": True, "schema": {"type": "string"}}
