"""The instance's variables, kept in SSM. host.sh turns them into the project's `.env` there."""

from collections.abc import Iterable, Mapping

from botocore.exceptions import ClientError

from monitor.deploy.account import AwsAccount, DeployFailed, code_of


def folder_of(stack: str) -> str:
    """All that the instance's role can read."""
    return f"/synthmon/{stack}"


def variables_folder(stack: str) -> str:
    return f"{folder_of(stack)}/env"


class Parameters:
    def __init__(self, account: AwsAccount, stack: str) -> None:
        self._ssm, self.folder = account["ssm"], variables_folder(stack)

    def read(self) -> dict[str, str]:
        pages = self._ssm.get_paginator("get_parameters_by_path").paginate(Path=self.folder, WithDecryption=True)
        return {one["Name"].rpartition("/")[2]: one["Value"] for page in pages for one in page["Parameters"]}

    def write(self, variables: Mapping[str, str]) -> None:
        for name, value in variables.items():
            path = f"{self.folder}/{name}"
            try:
                # That tier is the free one unless the value is over 4 KB.
                self._ssm.put_parameter(
                    Name=path, Value=value, Type="SecureString", Tier="Intelligent-Tiering", Overwrite=True
                )
            except ClientError as error:  # its text can quote the value
                raise DeployFailed(
                    f"SSM answered {code_of(error)} for {path}; check that ssm:PutParameter is allowed"
                ) from None

    def delete(self, names: Iterable[str]) -> None:
        for name in names:
            self._ssm.delete_parameter(Name=f"{self.folder}/{name}")
