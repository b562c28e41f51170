//! The GitHub API client.
