"""Meetings, rooms, invitations and absences."""
