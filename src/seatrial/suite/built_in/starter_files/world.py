"""The tools, and the state behind them. Every episode gets a fresh copy."""

from sqlite3 import Connection, Row

from seatrial import SqlWorld, ToolError

world = SqlWorld(
    "box-office",
    setup="""
    CREATE TABLE events (id INTEGER PRIMARY KEY, title TEXT);
    CREATE TABLE bookings (id INTEGER PRIMARY KEY, event_id INTEGER, guest TEXT);
    INSERT INTO events (title) VALUES ('Jazz Night'), ('Poetry Slam');
    """,
)


@world.tool
def find_event(db: Connection, title: str) -> Row:
    """Find an event by its title."""
    event: Row | None = db.execute("SELECT * FROM events WHERE title = ?", (title,)).fetchone()
    if event is None:
        raise ToolError(f"No event is called {title}.", status=404)
    return event


@world.tool
def list_bookings(db: Connection, guest: str) -> list[Row]:
    """List a guest's bookings."""
    return db.execute("SELECT * FROM bookings WHERE guest = ?", (guest,)).fetchall()


@world.tool
def book(db: Connection, event_id: int, guest: str) -> dict[str, int | None]:
    """Book one seat, and charge the guest for it."""
    booking = db.execute("INSERT INTO bookings (event_id, guest) VALUES (?, ?)", (event_id, guest))
    return {"booking_id": booking.lastrowid}
