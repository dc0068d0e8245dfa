"""The formats of the audit record, and their verification. It needs no Django, database or secret."""
