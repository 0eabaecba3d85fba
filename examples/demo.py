"""Calibrate a simulated ad log: fit on its first day, and judge on its second."""

from job import Columns, run, take

from truerate.datasets import simulate_ad_log


def main() -> None:
    log = simulate_ad_log(2_000_000, days=2)
    print(f"Simulated {log.num_rows:,} impressions. The earlier rows are the first of two days.")
    columns = Columns(label="click", score="pctr", segments=["media", "format"], group="user")
    run(take(log, log["day"] == 0), take(log, log["day"] == 1), columns)


if __name__ == "__main__":
    main()
