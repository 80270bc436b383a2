import statistics


def test_standard_deviation(r_snapshot):
    # ```{r sd}
    # cat(sprintf("%.6f", sd(c(2, 4, 4, 9))))
    # ```
    r_snapshot.assert_match_text(f"{statistics.stdev([2, 4, 4, 9]):.6f}", name="sd")
