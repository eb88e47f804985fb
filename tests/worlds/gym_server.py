"""A stand-in for an EnterpriseOps-Gym server: the same routes and quirks, over a table of tickets."""

import json
import re
import sqlite3
import threading
import time

from worlds.loopback import Loopback

SCHEMA = "CREATE TABLE ticket (id INTEGER PRIMARY KEY, title TEXT, state TEXT DEFAULT 'open', touched INT DEFAULT 0)"
TOOLS = {
    "find_tickets": "SELECT id, title, state FROM ticket",
    "create_ticket": "INSERT INTO ticket (title) VALUES (:title) RETURNING id",
    "update_ticket": "UPDATE ticket SET state = :state, touched = touched + 1 WHERE id = :id RETURNING id, state",
}


class GymServer(Loopback):
    def __init__(self, tools=TOOLS, token="token-of-the-admin"):
        self.tools, self.token = tools, token
        self.databases, self.seeded, self.requests = {}, [], []
        self.slow_path = None
        self._lock = threading.Lock()
        super().__init__()

    def handle(self, method, path, headers, body):
        self.requests.append((body.get("method", path), {key.lower(): value for key, value in headers.items()}))
        with self._lock:
            reply = self._route(method, path, headers, body)
        if self.slow_path == body.get("method", path):
            time.sleep(1)
        return reply

    def _route(self, method, path, headers, body):
        db = self.databases.get(headers.get("x-database-id"))
        if (method, path) == ("POST", "/api/seed-database"):
            return self._seed(body)
        if (method, path) == ("DELETE", "/api/delete-database"):
            return (200, {"success": True}) if self.databases.pop(body["database_id"], None) else (404, {"detail": "?"})
        if (method, path) == ("POST", "/api/sql-runner"):
            if "x-database-id" not in headers:
                return 422, {"detail": "x-database-id is missing"}
            if db is None:
                return 400, {"detail": "the database has not been seeded"}
            try:
                return 200, {"success": True, "data": [dict(row) for row in db.execute(body["query"])]}
            except sqlite3.Error as error:
                return 400, {"detail": str(error)}
        if "id" not in body:
            return 204, None
        return 200, {"jsonrpc": "2.0", "id": body["id"], "result": self._rpc(db, headers, body)}

    def _seed(self, body):
        if not re.fullmatch(r"db_\d{13}_[a-z0-9]{9}", body["database_id"]) or not body["sql_content"]:
            return 400, {"detail": "an id and SQL are needed"}
        db = self.databases[body["database_id"]] = sqlite3.connect(":memory:", check_same_thread=False)
        db.row_factory = sqlite3.Row
        self.seeded.append(body["database_id"])
        try:
            for statement in [SCHEMA, *body["sql_content"].split(";")]:
                db.execute(statement)
        except sqlite3.Error as error:
            return 500, {"detail": str(error)}
        return 200, {"success": True, "database_id": body["database_id"]}

    def _rpc(self, db, headers, body):
        if body["method"] == "initialize":
            return {"protocolVersion": "2024-11-05", "capabilities": {"tools": {}}}
        if body["method"] == "tools/list":
            return {
                "tools": [
                    {"name": name, "description": "", "inputSchema": _schema(sql)} for name, sql in self.tools.items()
                ]
            }
        if body["method"] != "tools/call":
            return {"error": f"Method not found: {body['method']}"}
        return {"content": [{"type": "text", "text": self._call(db, headers, **body["params"])}], "isError": False}

    def _call(self, db, headers, name, arguments):
        if headers.get("x-user-token") != self.token:
            return "Invalid access token"
        try:
            rows = [dict(row) for row in db.execute(self.tools[name], arguments)]
        except (sqlite3.Error, AttributeError, KeyError) as error:
            return f"Error calling {name}: {error}"
        return json.dumps(rows if name.startswith("find") else rows[0]) if rows else "Ticket not found"


def _schema(sql):
    return {"type": "object", "properties": {name: {} for name in re.findall(r":(\w+)", sql)}}
