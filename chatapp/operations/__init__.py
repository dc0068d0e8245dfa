"""Running an installation: serving, first set-up, commands, backups and the local model."""
