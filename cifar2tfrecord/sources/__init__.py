"""Find the data in whatever the user gives, and open it as a data set."""
