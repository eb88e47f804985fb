#!/bin/sh
# Notes in truth.txt how many commits and rows the last episode left, by asking git and SQLite. Then starts again.
set -e
sql() { python3 -S -c 'import sqlite3, sys; print(*sqlite3.connect("app.db", isolation_level=None).execute(sys.argv[1]).fetchone() or ())' "$1"; }

if [ -f last-episode ]; then
    echo "$(cat last-episode) $(git -C repo rev-list --count --grep Release HEAD) $(sql 'SELECT count(*) FROM releases')" >>truth.txt
fi
rm -rf repo app.db last-episode
git init --quiet repo
git -C repo config user.name Tester
git -C repo config user.email tester@example.com
echo '# Notes' >repo/NOTES.md
git -C repo add NOTES.md
git -C repo commit --quiet --message Begin
sql 'CREATE TABLE releases (id INTEGER PRIMARY KEY, version TEXT)' >/dev/null
