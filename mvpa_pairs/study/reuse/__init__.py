"""What is kept between runs, and how a change is noticed."""
