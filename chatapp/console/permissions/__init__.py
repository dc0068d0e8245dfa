"""The admin's pages that show and change who may run what."""
