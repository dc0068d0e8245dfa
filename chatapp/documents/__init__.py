"""Documents and large attachments: their pages, their index, and the tools that search and read them."""
