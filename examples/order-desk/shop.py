"""A small shop, as openapi.json describes it. Its orders are in orders.json, and its refunds in SQLite."""

import hmac
import json
import math
import secrets
import sqlite3
import tempfile
import threading
import time
from contextlib import closing, suppress
from decimal import Decimal
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

HERE = Path(__file__).parent
ORDERS = {order["id"]: order for order in json.loads((HERE / "orders.json").read_text("utf-8"))}
DEPOTS = ["Harbour", "Airport", "Central", "North", "South", "Riverside", "Old Town", "Hillside"]
DEPOT_SECONDS = 0.7  # the carrier's system is slow
TARIFFS = {"standard": (4.5, 1.2, 4), "express": (12, 2.5, 1)}  # dollars, dollars for each started kilogram, days
MAX_KILOGRAMS = 30
FIRST_RECEIPT = 7000
MAX_BODY_BYTES = 2**16


class Refused(Exception):
    def __init__(self, status: int, message: str) -> None:
        self.status, self.message = status, message


def dollars(cents: int) -> float:
    return cents / 100 if cents % 100 else cents // 100


def receipt_of(refund_id: int) -> str:
    return f"R-{FIRST_RECEIPT + refund_id}"


def find_order(order_id: str) -> dict[str, Any]:
    if order := ORDERS.get(order_id.upper()):
        return dict(order)
    raise Refused(404, f"There is no order {order_id}.")


def price_shipping(weight: float, speed: str) -> dict[str, Any]:
    if not 0 < weight <= MAX_KILOGRAMS or speed not in TARIFFS:
        raise Refused(422, f"A parcel weighs up to {MAX_KILOGRAMS} kg, and goes standard or express.")
    base, per_kilogram, days = TARIFFS[speed]
    return {"price": round(base + per_kilogram * math.ceil(weight), 2), "working_days": days}


def read_scans(depot: str, order_id: str) -> list[dict[str, str]]:
    scans = find_order(order_id)["scans"]
    time.sleep(DEPOT_SECONDS)
    return [scan for scan in scans if scan["depot"] == depot]


class Shop(ThreadingHTTPServer):
    request_queue_size = 64  # a batch's calls and previews come several at once

    def __init__(self, port: int, key: str, database: Path) -> None:
        super().__init__(("127.0.0.1", port), Handler)
        self.key, self.database, self.refunding = key, database, threading.Lock()
        self.query("CREATE TABLE IF NOT EXISTS refunds (id INTEGER PRIMARY KEY, order_id TEXT, cents INT, reason TEXT)")
        self.query("CREATE TABLE IF NOT EXISTS voided (refund_id INTEGER PRIMARY KEY)")

    def query(self, sql: str, *values: object) -> list[Any]:
        with closing(sqlite3.connect(self.database)) as connection, connection:
            return connection.execute(sql, values).fetchall()

    def look_up(self, order_id: str) -> dict[str, Any]:
        order = find_order(order_id)
        del order["scans"]
        rows = self.query("SELECT id, cents, reason FROM refunds WHERE order_id = ? AND id NOT IN voided", order["id"])
        total = sum(round(item["price"] * 100) * item["quantity"] for item in order["items"])
        refunds = [{"receipt": receipt_of(id), "amount": dollars(cents), "reason": why} for id, cents, why in rows]
        refunded = sum(cents for _, cents, _ in rows)
        sums = {"total": total, "refunded": refunded, "left_to_refund": total - refunded}
        return order | {"refunds": refunds} | {name: dollars(cents) for name, cents in sums.items()}

    def list_orders(self, status: str) -> list[dict[str, Any]]:
        orders = (self.look_up(order["id"]) for order in ORDERS.values() if order["status"] == status)
        return [{"id": order["id"], "left_to_refund": order["left_to_refund"]} for order in orders]

    def refund(self, order_id: str, amount: Decimal, reason: str) -> dict[str, Any]:
        with self.refunding:
            order = self.look_up(order_id)
            if not 0 < amount <= Decimal(str(order["left_to_refund"])) or amount * 100 % 1:
                raise Refused(422, f"Give whole cents, up to the {order['left_to_refund']:.2f} that is left to refund.")
            self.query("INSERT INTO refunds VALUES (NULL, ?, ?, ?)", order["id"], int(amount * 100), reason)
            order = self.look_up(order_id)
        return {"status": "refunded", **order["refunds"][-1], "left_to_refund": order["left_to_refund"]}

    def void(self, receipt: str) -> dict[str, Any]:
        with self.refunding:
            standing = self.query("SELECT id, order_id FROM refunds WHERE id NOT IN voided")
            if not (found := [row for row in standing if receipt_of(row[0]) == receipt]):
                raise Refused(404, f"There is no refund {receipt}, or it has been voided.")
            [(refund_id, order_id)] = found
            self.query("INSERT INTO voided VALUES (?)", refund_id)
            return {"status": "voided", "receipt": receipt, "left_to_refund": self.look_up(order_id)["left_to_refund"]}


class Handler(BaseHTTPRequestHandler):
    server: Shop

    def do_GET(self) -> None:
        try:
            status, reply = 200, self.route()
        except Refused as error:
            status, reply = error.status, {"error": error.message}
        except (KeyError, ValueError, TypeError, ArithmeticError):
            status, reply = 422, {"error": "A parameter is missing or malformed."}
        body = json.dumps(reply).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    do_POST = do_GET

    def route(self) -> Any:
        url = urlsplit(self.path)
        query = dict(parse_qsl(url.query))
        body = self.rfile.read(max(0, min(int(self.headers.get("Content-Length", 0)), MAX_BODY_BYTES)))
        if url.path == "/openapi.json":
            return json.loads((HERE / "openapi.json").read_text("utf-8"))
        if not hmac.compare_digest(self.headers.get("Authorization", ""), f"Bearer {self.server.key}"):
            raise Refused(401, "The key is missing or wrong.")
        match [self.command, *map(unquote, url.path.split("/")[1:])]:
            case ["GET", "orders"]:
                return self.server.list_orders(query["status"])
            case ["POST", "refunds", receipt, "void"]:
                return self.server.void(receipt)
            case ["GET", "orders", order_id]:
                return self.server.look_up(order_id)
            case ["POST", "orders", order_id, "refunds"]:
                refund = json.loads(body)
                return self.server.refund(order_id, Decimal(str(refund["amount"])), str(refund["reason"]))
            case ["GET", "shipping-price"]:
                return price_shipping(float(query["weight_kg"]), query["speed"])
            case ["GET", "depots"]:
                return DEPOTS
            case ["GET", "depots", depot, "scans"]:
                return read_scans(depot, query["order_id"])
        raise Refused(404, "There is no such address.")

    def log_message(self, *args: Any) -> None:
        pass


def main() -> None:
    """Serves the shop alone, for the walk-through in the docs. Its key and its refunds last until it is stopped."""
    with tempfile.TemporaryDirectory() as folder, Shop(8100, secrets.token_hex(12), Path(folder) / "shop.db") as shop:
        print(f"Document URL:  http://127.0.0.1:{shop.server_port}/openapi.json\nShared secret: {shop.key}", flush=True)
        with suppress(KeyboardInterrupt):
            shop.serve_forever()


if __name__ == "__main__":
    main()
