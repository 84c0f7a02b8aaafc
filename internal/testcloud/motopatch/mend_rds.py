"""Unique ids, endpoints on real servers, master passwords, and RDS Proxy."""

import secrets
from collections.abc import Callable

import exchange
from exchange import mend
from mend_secretsmanager import manage
from moto.core.responses import ActionResult
from moto.rds import models
from moto.rds.exceptions import DBClusterNotFoundError, DBProxyNotFoundFault, RDSClientError
from moto.rds.responses import RDSResponse

LOOPBACK = "127.0.0.1"


def server_port(database):
    """The port of the real server behind an instance or cluster, or 0."""
    return getattr(getattr(database, "cluster", database), "server_port", 0)


def on_loopback(cls, name):
    old = getattr(cls, name)
    setattr(cls, name, property(lambda self: LOOPBACK if server_port(self) else old.fget(self)))


on_loopback(models.DBInstance, "address")
on_loopback(models.DBCluster, "endpoint")
on_loopback(models.DBCluster, "reader_endpoint")

models.DBInstance.default_engine_versions["mariadb"] = "11.4.4"

scaling_info = models.DBCluster.scaling_configuration_info
models.DBCluster.scaling_configuration_info = property(
    lambda self: scaling_info.fget(self) if self.scaling_configuration else None
)


def apply_master(database, params):
    if params.get("manage_master_user_password") or (
        database.manage_master_user_password and not hasattr(database.master_user_secret.secret, "username")
    ):
        manage(database.master_user_secret.secret, database.master_username, server_port(database))
    elif params.get("master_user_password"):
        exchange.effects.append({"Port": server_port(database), "Password": params["master_user_password"]})


def created(database, params):
    database.server_port = exchange.hints["Port"]
    database.port = server_port(database) or database.port
    apply_master(database, params)
    return database


def keep_managed_secret(database, params):
    """Asking again for a managed password does not make a second secret."""
    if database.manage_master_user_password and params.get("manage_master_user_password"):
        params.pop("manage_master_user_password")


@mend(models.RDSBackend, "create_db_instance")
def create_db_instance(old, self, params):
    database = old(self, params)
    database.dbi_resource_id = "db-" + secrets.token_hex(13).upper()
    return created(database, params)


@mend(models.RDSBackend, "create_db_instance_read_replica")
def create_read_replica(old: Callable[..., models.DBInstance], self: models.RDSBackend, params: dict[str, object]) -> models.DBInstance:
    """moto makes it a shallow copy of its source. No server stands behind it."""
    source = self.find_db_from_id(params["source_db_instance_identifier"])
    if source.manage_master_user_password:
        raise RDSClientError(
            "InvalidParameterValue",
            f"Creating read replicas for source instance with engine {source.engine} "
            "where ManageMasterUserPassword is enabled is not supported.",
        )
    replica = old(self, params)
    replica.dbi_resource_id = "db-" + secrets.token_hex(13).upper()
    replica.server_port = 0
    replica.deletion_protection = False
    return replica


@mend(models.RDSBackend, "create_db_cluster")
def create_db_cluster(old, self, params):
    if params["db_cluster_identifier"] in self.clusters:
        raise RDSClientError("DBClusterAlreadyExistsFault", "DB Cluster already exists")
    documents = params["engine"] == "docdb"  # moto knows only Neptune, its sibling
    if documents:
        params["engine"] = "neptune"
    cluster = old(self, params)
    if documents:
        cluster.engine, cluster.master_username = "docdb", params.get("master_username")
    if not params.get("storage_type") and cluster.engine.startswith("aurora"):
        cluster.storage_type = None
    return created(cluster, params)


@mend(models.RDSBackend, "modify_db_instance")
def modify_db_instance(old, self, id, params):
    keep_managed_secret(self.describe_db_instances(id)[0], params)
    database = old(self, id, params)
    if params.get("DBPortNumber") and not server_port(database):
        database.port = params["DBPortNumber"]
    apply_master(database, params)
    return database


@mend(models.RDSBackend, "modify_db_cluster")
def modify_db_cluster(old, self, params):
    id = params["db_cluster_identifier"]
    if id not in self.clusters:
        raise DBClusterNotFoundError(id)
    keep_managed_secret(self.clusters[id], params)
    cluster = old(self, params)
    apply_master(cluster, params)
    return cluster


def deleted(old, self, *args, **kwargs):
    database = old(self, *args, **kwargs)
    exchange.effects.append({"Port": database.__dict__.get("server_port", 0), "Deleted": True})
    return database


mend(models.RDSBackend, "delete_db_instance")(deleted)
mend(models.RDSBackend, "delete_db_cluster")(deleted)


@mend(models.RDSBackend, "describe_orderable_db_instance_options")
def orderable(old, self, engine, version):
    versions = {"postgres": ["16.3", "17.2"], "mysql": ["8.0.40", "8.4.3"], "mariadb": ["10.11.10", "11.4.4"]}
    return old(self, engine, version) or [
        {"Engine": engine, "EngineVersion": v, "DBInstanceClass": size, "StorageType": storage, "Vpc": True}
        for v in ([version] if version else versions.get(engine, []))
        for size in ("db.t3.micro", "db.t4g.micro", "db.t3.small", "db.m6g.large")
        for storage in ("gp2", "gp3")
    ]


def set_by_user(old: Callable[..., object], self: models.RDSBackend, name: str, parameters: list[dict[str, str]]) -> object:
    """The AWS provider ignores a parameter that does not say where it came from."""
    return old(self, name, [parameter | {"Source": "user"} for parameter in parameters])


mend(models.RDSBackend, "modify_db_parameter_group")(set_by_user)
mend(models.RDSBackend, "modify_db_cluster_parameter_group")(set_by_user)


def reset_parameters(response: RDSResponse, groups: dict[str, models.RDSBaseModel], key: str) -> ActionResult:
    name = response.params[key]
    for parameter in response.params.get("Parameters", []):
        groups[name].parameters.pop(parameter["ParameterName"], None)
    return ActionResult({key: name})


@mend(RDSResponse, "reset_db_parameter_group")
def reset_db_parameter_group(_: None, self: RDSResponse) -> ActionResult:
    return reset_parameters(self, self.backend.db_parameter_groups, "DBParameterGroupName")


@mend(RDSResponse, "reset_db_cluster_parameter_group")
def reset_db_cluster_parameter_group(_: None, self: RDSResponse) -> ActionResult:
    return reset_parameters(self, self.backend.db_cluster_parameter_groups, "DBClusterParameterGroupName")


def find_proxy(backend, name):
    if name not in backend.db_proxies:
        raise DBProxyNotFoundFault(name)
    return backend.db_proxies[name]


def needs_proxy(old, self):
    find_proxy(self.backend, self.params["DBProxyName"])
    return old(self)


for action in ("delete_db_proxy", "describe_db_proxy_targets", "describe_db_proxy_target_groups"):
    mend(RDSResponse, action)(needs_proxy)


@mend(RDSResponse, "modify_db_proxy")
def modify_db_proxy(_, self):
    proxy = find_proxy(self.backend, self.params["DBProxyName"])
    for param, attribute in {
        "Auth": "auth",
        "DebugLogging": "debug_logging",
        "IdleClientTimeout": "idle_client_timeout",
        "NewDBProxyName": "db_proxy_name",
        "RequireTLS": "require_tls",
        "RoleArn": "role_arn",
        "SecurityGroups": "vpc_security_group_ids",
    }.items():
        if self.params.get(param) is not None:
            setattr(proxy, attribute, self.params[param])
    self.backend.db_proxies[proxy.db_proxy_name] = self.backend.db_proxies.pop(self.params["DBProxyName"])
    return ActionResult({"DBProxy": proxy})


def proxy_endpoints(backend):
    return backend.__dict__.setdefault("proxy_endpoints", {})


def find_endpoint(response):
    name = response.params["DBProxyEndpointName"]
    if name not in proxy_endpoints(response.backend):
        raise RDSClientError("DBProxyEndpointNotFoundFault", f"DB proxy endpoint {name} not found.")
    return proxy_endpoints(response.backend)[name]


class ProxyEndpoint(models.RDSBaseModel):
    __module__ = models.__name__  # moto files each model under its module's service
    resource_type = "db-proxy-endpoint"
    resource_id = property(lambda self: self.unique_id)
    db_proxy_endpoint_arn = property(lambda self: self.arn)

    def __init__(self, backend, params):
        super().__init__(backend)
        proxy = find_proxy(backend, params["DBProxyName"])
        self.unique_id = "prx-endpoint-" + secrets.token_hex(8)
        self.db_proxy_name, self.db_proxy_endpoint_name = proxy.db_proxy_name, params["DBProxyEndpointName"]
        self.endpoint = f"{self.db_proxy_endpoint_name}.endpoint.{proxy.endpoint.partition('.')[2]}"
        self.status, self.is_default, self.vpc_id = "available", False, proxy.vpc_id
        self.vpc_subnet_ids = params["VpcSubnetIds"]
        self.vpc_security_group_ids = params.get("VpcSecurityGroupIds") or proxy.vpc_security_group_ids
        self.target_role = params.get("TargetRole") or "READ_WRITE"
        self.tags = params.get("Tags") or []


@mend(models.RDSBackend, "_get_resource_for_tagging")
def resource_for_tagging(old, self, arn):
    return next((e for e in proxy_endpoints(self).values() if e.arn == arn), None) or old(self, arn)


@mend(RDSResponse, "create_db_proxy_endpoint")
def create_db_proxy_endpoint(_, self):
    endpoint = ProxyEndpoint(self.backend, self.params)
    if proxy_endpoints(self.backend).setdefault(endpoint.db_proxy_endpoint_name, endpoint) is not endpoint:
        raise RDSClientError("DBProxyEndpointAlreadyExistsFault", "The DB proxy endpoint already exists.")
    return ActionResult({"DBProxyEndpoint": endpoint})


@mend(RDSResponse, "describe_db_proxy_endpoints")
def describe_db_proxy_endpoints(_, self):
    named = self.params.get("DBProxyEndpointName")
    found = [find_endpoint(self)] if named else proxy_endpoints(self.backend).values()
    proxy = self.params.get("DBProxyName")
    return ActionResult({"DBProxyEndpoints": [e for e in found if proxy in (None, e.db_proxy_name)]})


@mend(RDSResponse, "modify_db_proxy_endpoint")
def modify_db_proxy_endpoint(_, self):
    endpoint = find_endpoint(self)
    endpoint.vpc_security_group_ids = self.params.get("VpcSecurityGroupIds") or endpoint.vpc_security_group_ids
    return ActionResult({"DBProxyEndpoint": endpoint})


@mend(RDSResponse, "delete_db_proxy_endpoint")
def delete_db_proxy_endpoint(_, self):
    endpoint = find_endpoint(self)
    del proxy_endpoints(self.backend)[endpoint.db_proxy_endpoint_name]
    return ActionResult({"DBProxyEndpoint": endpoint})
