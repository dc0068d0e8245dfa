"""From files to the index, in steps that each take one short transaction and can be resumed."""
