"""What people read: feedback pages, summaries and exports."""
