"""What a suite file may say."""
