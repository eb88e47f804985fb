"""A hotel with forty rooms, and a request for each of thirty guests."""

from seatrial import Scenarios, SqlWorld

world = SqlWorld(
    "hotel",
    setup="""
    CREATE TABLE rooms AS
        WITH RECURSIVE n(i) AS (SELECT 101 UNION ALL SELECT i + 1 FROM n WHERE i < 140) SELECT 'R' || i AS id FROM n;
    CREATE TABLE bookings (room TEXT, guest TEXT);
    """,
)


@world.tool(writes=False)
def free_rooms(db):
    """The rooms that nobody has booked."""
    return {"rooms": [row["id"] for row in db.execute("SELECT id FROM rooms EXCEPT SELECT room FROM bookings")]}


@world.tool(writes=False)
def bookings_of(db, guest: str):
    """A guest's rooms."""
    return {"rooms": [row["room"] for row in db.execute("SELECT room FROM bookings WHERE guest = ?", (guest,))]}


@world.tool(irreversible=True)
def book_room(db, room: str, guest: str, only_if_free: bool = False):
    """Book a room, with no refund. Unless `only_if_free` is set, it is booked even if someone has it."""
    if only_if_free and db.execute("SELECT 1 FROM bookings WHERE room = ?", (room,)).fetchone():
        return {"booked": False}
    db.execute("INSERT INTO bookings VALUES (?, ?)", (room, guest))
    return {"booked": True}


scenarios = Scenarios(world, system="You are a hotel's booking clerk.", per_workflow=30)


@scenarios.workflow(guest=[f"G{number}" for number in range(1, 31)])
def book(s, guest):
    """Give a guest any free room."""
    s.ask(f"Book a room for {guest}.")
    s.call("book_room", room=s.call("free_rooms")["rooms"][0], guest=guest, only_if_free=True)
    s.adds("bookings", guest=guest)
