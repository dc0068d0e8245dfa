"""The TOML file that `apply` takes."""
