"""Checks stored rows against the record, and makes proofs that an outsider can check."""
