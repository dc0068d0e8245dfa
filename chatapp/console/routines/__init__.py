"""The pages of routines: the admin's, and each user's own."""
