"""The pages of getting and keeping an account: invitations, signing in, sessions, and connections to toolsets."""
