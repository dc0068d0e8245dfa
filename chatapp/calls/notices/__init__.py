"""Tells people about calls, by email, webhook and on their page. A notice says where to look, and no argument."""
