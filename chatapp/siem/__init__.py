"""Gives the audit record to a SIEM: as a feed that it reads, or pushed to its address."""
