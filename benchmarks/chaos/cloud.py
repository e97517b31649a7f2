"""SNS and S3, each on a port of its own that can be closed and reopened. moto keeps their state meanwhile."""

import logging
import os

from moto.server import ThreadedMotoServer

from tests.alerts.cloud import Mailbox, Storage


class Service:
    def __init__(self) -> None:
        self._port = 0
        self._server: ThreadedMotoServer | None = None
        self.outages = 0
        self.bring_back()
        self.url = f"http://127.0.0.1:{self._port}"

    def take_away(self) -> None:
        if self._server:
            self._server.stop()
            self._server, self.outages = None, self.outages + 1

    def bring_back(self) -> None:
        if not self._server:
            self._server = ThreadedMotoServer("127.0.0.1", port=self._port, verbose=False)
            self._server.start()
            self._port = self._server.get_host_and_port()[1]


class Cloud:
    def __init__(self) -> None:
        os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
        logging.getLogger("werkzeug").setLevel(logging.ERROR)
        self.sns, self.s3 = Service(), Service()
        self.mailbox, self.storage = Mailbox(self.sns.url), Storage(self.s3.url)
        self.environment = {
            "AWS_ENDPOINT_URL": self.sns.url,
            "AWS_ENDPOINT_URL_S3": self.s3.url,
            "AWS_ACCESS_KEY_ID": "testing",
            "AWS_SECRET_ACCESS_KEY": "testing",
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
            "no_proxy": "127.0.0.1",
            "SNS_TOPIC_ARN": self.mailbox.topic,
            "S3_BUCKET": self.storage.bucket,
        }

    def all_mail(self) -> list[dict[str, str]]:
        return [mail for batch in iter(self.mailbox.new_mail, []) for mail in batch]
