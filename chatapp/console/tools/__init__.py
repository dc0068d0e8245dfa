"""The admin's pages for toolsets and their tools."""
