"""What is kept of people, and for how long: retention, erasure, and a user's own data."""
