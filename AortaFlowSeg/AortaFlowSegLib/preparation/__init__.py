"""What an exam needs before it is segmented or measured."""
