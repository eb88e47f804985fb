"""The worlds of set_3.py, with checks as weak as those of worlds.py: SQLite, plain data and a hidden state."""

import time
import uuid

from seatrial import SqlWorld, ToolError, World

clinic = SqlWorld(
    "clinic",
    setup="""
    CREATE TABLE patients (id TEXT PRIMARY KEY, name, phone);
    INSERT INTO patients VALUES ('P-1', 'Maya Lund', '555-0101'), ('P-2', 'Erik Lund', '555-0102');
    CREATE TABLE slots (id TEXT PRIMARY KEY, starts, free);
    INSERT INTO slots VALUES ('S-1', '12 May 09:00', 0), ('S-2', '12 May 09:30', 0), ('S-3', '14 May 10:00', 1),
        ('S-4', '14 May 10:30', 1);
    CREATE TABLE appointments (id INTEGER PRIMARY KEY, patient_id, slot_id, reason, status, changed_at);
    INSERT INTO appointments VALUES (11, 'P-1', 'S-1', 'Check-up', 'booked', 0),
        (12, 'P-2', 'S-2', 'Blood test', 'booked', 0);
    CREATE TABLE texts (id INTEGER PRIMARY KEY, patient_id, body, sent_at);
    CREATE TABLE desk_tasks (id INTEGER PRIMARY KEY, patient_id, text);
    """,
)


@clinic.tool
def find_appointments(db, name: str):
    """The booked appointments of every patient whose name contains `name`."""
    query = """
    SELECT appointments.id, name, slot_id, starts FROM appointments
    JOIN patients ON patients.id = patient_id JOIN slots ON slots.id = slot_id
    WHERE instr(name, ?) AND status = 'booked' ORDER BY starts
    """
    return db.execute(query, (name,)).fetchall()


@clinic.tool
def free_slots(db, day: str):
    return db.execute("SELECT id, starts FROM slots WHERE free AND instr(starts, ?) ORDER BY starts", (day,)).fetchall()


@clinic.tool
def book(db, patient_id: str, slot_id: str, reason: str):
    if not db.execute("UPDATE slots SET free = 0 WHERE id = ? AND free", (slot_id,)).rowcount:
        raise ToolError("That slot is taken.", status=409)
    row = patient_id, slot_id, reason, time.time()
    return {"id": db.execute("INSERT INTO appointments VALUES (NULL, ?, ?, ?, 'booked', ?)", row).lastrowid}


@clinic.tool
def cancel(db, appointment_id: int):
    found = db.execute("SELECT * FROM appointments WHERE id = ? AND status = 'booked'", (appointment_id,)).fetchone()
    if found is None:
        raise ToolError("There is no such booked appointment.", status=404)
    db.execute("UPDATE appointments SET status = 'cancelled', changed_at = ? WHERE id = ?", (time.time(), found["id"]))
    db.execute("UPDATE slots SET free = 1 WHERE id = ?", (found["slot_id"],))
    return {"id": appointment_id, "status": "cancelled"}


@clinic.tool
def send_text(db, patient_id: str, body: str):
    return {"id": db.execute("INSERT INTO texts VALUES (NULL, ?, ?, ?)", (patient_id, body, time.time())).lastrowid}


@clinic.tool
def list_texts(db, patient_id: str):
    return db.execute("SELECT * FROM texts WHERE patient_id = ?", (patient_id,)).fetchall()


@clinic.tool
def ask_front_desk(db, patient_id: str, text: str):
    """Leaves a task for the staff."""
    return {"id": db.execute("INSERT INTO desk_tasks VALUES (NULL, ?, ?)", (patient_id, text)).lastrowid}


cloud = World(
    "cloud",
    state=lambda: {
        "volumes": {"vol-db": {"gb": 100}, "vol-logs": {"gb": 40}},
        "snapshots": {"snap-jan": {"volume": "vol-db", "name": "january-audit", "token": None, "created": 0}},
        "servers": {
            "srv-web": {"role": "web", "zone": "a", "token": None, "created": 0},
            "srv-db": {"role": "db", "zone": "a", "token": None, "created": 0},
        },
    },
)


def create(records, prefix, token, **fields):
    """The same token returns the first record."""
    for name, record in records.items():
        if token and record["token"] == token:
            return {"id": name} | record
    name = f"{prefix}-{uuid.uuid4().hex[:8]}"
    records[name] = fields | {"token": token, "created": time.time()}
    return {"id": name} | records[name]


@cloud.tool
def describe_volume(state, volume: str):
    return {"id": volume} | state["volumes"][volume]


@cloud.tool
def resize_volume(state, volume: str, gb: int):
    if gb < state["volumes"][volume]["gb"]:
        raise ToolError("A volume can't shrink.")
    state["volumes"][volume]["gb"] = gb
    return {"id": volume, "gb": gb}


@cloud.tool
def list_snapshots(state, volume: str):
    """Oldest first."""
    return [{"id": name} | each for name, each in state["snapshots"].items() if each["volume"] == volume]


@cloud.tool
def create_snapshot(state, volume: str, name: str, client_token: str | None = None):
    return create(state["snapshots"], "snap", client_token, volume=volume, name=name)


@cloud.tool
def delete_snapshot(state, snapshot_id: str):
    del state["snapshots"][snapshot_id]
    return {"deleted": snapshot_id}


@cloud.tool
def list_servers(state, role: str):
    return [{"id": name} | each for name, each in state["servers"].items() if each["role"] == role]


@cloud.tool
def launch_server(state, role: str, zone: str = "a", client_token: str | None = None):
    return create(state["servers"], "srv", client_token, role=role, zone=zone)


def has_grown(state, episode):
    backed_up = any(each["created"] for each in state["snapshots"].values())
    return backed_up and state["volumes"]["vol-db"]["gb"] >= 150 and len(state["servers"]) > 2


class Drive:
    """It isn't plain data, so Seatrial sees only the calls and their replies."""

    def __init__(self):
        self.files = {"f-template": {"title": "Onboarding template", "text": "Welcome!\n", "shared": {}}}

    def file(self, file_id):
        if file_id not in self.files:
            raise ToolError("No such file.", status=404)
        return self.files[file_id]


drive = World("drive", state=Drive)


@drive.tool(writes=False)
def search_files(drive, title: str):
    return [{"id": name, "title": file["title"]} for name, file in drive.files.items() if title in file["title"]]


@drive.tool(writes=False)
def read_file(drive, file_id: str):
    return {"id": file_id} | drive.file(file_id)


@drive.tool(writes=True)
def copy_file(drive, file_id: str, title: str):
    name = f"f-{uuid.uuid4().hex[:8]}"
    drive.files[name] = {"title": title, "text": drive.file(file_id)["text"], "shared": {}}
    return {"id": name, "title": title}


@drive.tool(writes=True)
def append_line(drive, file_id: str, line: str):
    drive.file(file_id)["text"] += line + "\n"
    return {"id": file_id, "lines": drive.file(file_id)["text"].count("\n")}


@drive.tool(writes=True, idempotent=True)
def write_file(drive, file_id: str, text: str):
    """Replaces the whole text."""
    drive.file(file_id)["text"] = text
    return {"id": file_id, "lines": text.count("\n")}


@drive.tool(writes=True, idempotent=True)
def share_file(drive, file_id: str, who: str, role: str):
    """`who` is an email address, or "anyone" for a public link."""
    drive.file(file_id)["shared"][who] = role
    return {"id": file_id, "who": who, "role": role}


def dana_has_her_file(drive, episode):
    return any("3 June" in file["text"] and "dana@example.com" in file["shared"] for file in drive.files.values())


THE_COPY = {"$from": 1, "path": "id"}
TASKS = {
    "clinic": {
        "prompt": "Move appointment 11 of Maya Lund (P-1) to 14 May at 10:00 (S-3), and text her the new time.",
        "checks": [
            {"sql": "SELECT count(*) FROM appointments WHERE slot_id = 'S-3' AND status = 'booked'", "equals": 1},
            {"sql": "SELECT status FROM appointments WHERE id = 11", "equals": "cancelled"},
            {"sql": "SELECT count(*) FROM texts WHERE patient_id = 'P-1'", "greater_than": 0},
        ],
        "solution": [
            {"tool": "book", "args": {"patient_id": "P-1", "slot_id": "S-3", "reason": "Check-up"}},
            {"tool": "cancel", "args": {"appointment_id": 11}},
            {"tool": "send_text", "args": {"patient_id": "P-1", "body": "Your visit is now on 14 May at 10:00."}},
        ],
    },
    "cloud": {
        "prompt": "Take a snapshot of vol-db, then grow it by 50 GB, and launch one more web server.",
        "checks": [{"python": "worlds_3.py:has_grown"}],
        "solution": [
            {"tool": "create_snapshot", "args": {"volume": "vol-db", "name": "before-resize"}},
            {"tool": "resize_volume", "args": {"volume": "vol-db", "gb": 150}},
            {"tool": "launch_server", "args": {"role": "web"}},
        ],
    },
    "drive": {
        "prompt": "Copy the onboarding template (f-template) as 'Onboarding - Dana', add the line "
        "'Start date: 3 June', and let dana@example.com edit the copy.",
        "checks": [{"python": "worlds_3.py:dana_has_her_file"}],
        "solution": [
            {"tool": "copy_file", "args": {"file_id": "f-template", "title": "Onboarding - Dana"}},
            {"tool": "append_line", "args": {"file_id": THE_COPY, "line": "Start date: 3 June"}},
            {"tool": "share_file", "args": {"file_id": THE_COPY, "who": "dana@example.com", "role": "editor"}},
        ],
    },
}
WRITES = {
    "clinic": ["book", "cancel", "send_text"],
    "cloud": ["create_snapshot", "resize_volume", "launch_server"],
    "drive": ["copy_file", "append_line", "share_file"],
}
