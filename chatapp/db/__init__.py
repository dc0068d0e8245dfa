"""How the product uses its database: threads, short transactions, and SQL that is built once."""
