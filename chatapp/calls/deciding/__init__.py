"""What people do about calls: decide, edit, sign, comment, and find those that wait for them."""
