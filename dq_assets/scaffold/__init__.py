"""`dq init`: look at real files, and write a project that reads them, with the evidence for each guess."""
