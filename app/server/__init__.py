"""Starting the server and its workers, and telling its visitors apart."""
