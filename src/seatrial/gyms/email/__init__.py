"""A mailbox: replies, invoices, filters and phishing."""
