"""What is asked after an episode, of a model or of people: rubrics, the claim and the confidence."""
