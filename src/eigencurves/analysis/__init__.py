"""What people do with fitted components: compare groups, find outliers, rotate."""
