"""The console's pages for permissions, rules and lists, and for what follows from them."""
