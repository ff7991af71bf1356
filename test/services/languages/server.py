"""A server on the official Python SDK. It notes what it gets in the file $LOG. With --http it prints its port."""

import enum
import json
import os
import socket
import sys
from datetime import date
from typing import Literal

import anyio
import uvicorn
from pydantic import BaseModel, Field

try:
    from mcp.server.mcpserver import Context, MCPServer
    from mcp.server.mcpserver.exceptions import ToolError
except ImportError:  # Version 1 has other names.
    from mcp.server.fastmcp import Context, FastMCP as MCPServer
    from mcp.server.fastmcp.exceptions import ToolError

server = MCPServer("python")


def note(**entry):
    with open(os.environ["LOG"], "a", encoding="utf-8") as log:
        print(json.dumps(entry), file=log)


class Speed(enum.Enum):
    SLOW = "slow"
    FAST = "fast"


class Parcel(BaseModel):
    label: str
    grams: int = Field(100, gt=0)
    inside: list["Parcel"] = []


class Receipt(BaseModel):
    label: str
    serial: int
    due: date | None
    price: float


@server.tool()
def ship(
    parcel: Parcel,
    speed: Speed = Speed.SLOW,
    due: date | None = None,
    unit: Literal["g", "oz"] = "g",
) -> Receipt:
    """Ships a parcel 📦."""
    print("shipping", parcel.label, file=sys.stderr, flush=True)
    note(got=repr((parcel, speed, due, unit)))
    return Receipt(label=parcel.label, serial=2**64 - 1, due=due, price=2.0)


@server.tool()
def cities() -> list[str]:
    return ["Zürich", "東京"]


@server.tool()
def refuse() -> str:
    raise ToolError("no road to Århus")


@server.tool()
def divide() -> float:
    return 1 / 0


@server.tool()
async def count(ctx: Context) -> str:
    for step in (1, 2):
        await ctx.report_progress(step, 2, f"étape {step}")
        await anyio.sleep(0.05)
    return "counted"


class Signature(BaseModel):
    name: str


@server.tool()
async def confirm(ctx: Context) -> str:
    answer = await ctx.elicit("Who signs?", Signature)
    return f"signed by {answer.data.name}"


@server.tool()
def crash() -> str:
    print("out of parcels", file=sys.stderr, flush=True)
    os._exit(2)


note(event="started")
if "--http" in sys.argv:
    listener = socket.create_server(("127.0.0.1", 0))
    print(listener.getsockname()[1], flush=True)
    uvicorn.Server(uvicorn.Config(server.streamable_http_app(), log_level="warning")).run([listener])
else:
    server.run()
    note(event="ended")
