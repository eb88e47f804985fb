"""People operations: leave, pay, hiring, training and leavers."""
