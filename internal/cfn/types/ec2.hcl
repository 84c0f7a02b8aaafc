type "AWS::EC2::VPC" {
  ref = self.id
  attributes = {
    VpcId                = self.id
    CidrBlock            = self.cidr_block
    DefaultNetworkAcl    = self.default_network_acl_id
    DefaultSecurityGroup = self.default_security_group_id
  }
  replaced_by = ["CidrBlock"]

  resource "aws_vpc" {
    cidr_block           = CidrBlock
    enable_dns_hostnames = or(EnableDnsHostnames, false)
    enable_dns_support   = EnableDnsSupport
    instance_tenancy     = InstanceTenancy
    tags                 = tags(Tags)
  }
}

type "AWS::EC2::Subnet" {
  ref = self.id
  attributes = {
    SubnetId           = self.id
    VpcId              = self.vpc_id
    CidrBlock          = self.cidr_block
    AvailabilityZone   = self.availability_zone
    AvailabilityZoneId = self.availability_zone_id
  }
  replaced_by = ["VpcId", "CidrBlock", "AvailabilityZone", "AvailabilityZoneId"]

  resource "aws_subnet" {
    vpc_id                  = VpcId
    cidr_block              = CidrBlock
    availability_zone       = AvailabilityZone
    availability_zone_id    = AvailabilityZoneId
    map_public_ip_on_launch = MapPublicIpOnLaunch
    tags                    = tags(Tags)
  }
}

type "AWS::EC2::RouteTable" {
  ref         = self.id
  attributes  = { RouteTableId = self.id }
  replaced_by = ["VpcId"]

  resource "aws_route_table" {
    vpc_id = VpcId
    tags   = tags(Tags)
  }
}

type "AWS::EC2::SubnetRouteTableAssociation" {
  ref         = self.id
  attributes  = { Id = self.id }
  replaced_by = ["RouteTableId", "SubnetId"]

  resource "aws_route_table_association" {
    route_table_id = RouteTableId
    subnet_id      = SubnetId
  }
}

type "AWS::EC2::Route" {
  replaced_by = ["RouteTableId", "DestinationCidrBlock", "DestinationIpv6CidrBlock", "DestinationPrefixListId"]

  resource "aws_route" {
    route_table_id              = RouteTableId
    destination_cidr_block      = DestinationCidrBlock
    destination_ipv6_cidr_block = DestinationIpv6CidrBlock
    destination_prefix_list_id  = DestinationPrefixListId
    gateway_id                  = GatewayId
    nat_gateway_id              = NatGatewayId
    transit_gateway_id          = TransitGatewayId
    vpc_peering_connection_id   = VpcPeeringConnectionId
  }
}

type "AWS::EC2::InternetGateway" {
  ref        = self.id
  attributes = { InternetGatewayId = self.id }

  resource "aws_internet_gateway" {
    tags = tags(Tags)
  }
}

type "AWS::EC2::VPCGatewayAttachment" {
  resource "aws_internet_gateway_attachment" "attachment" {
    vpc_id              = VpcId
    internet_gateway_id = InternetGatewayId
  }
}

type "AWS::EC2::EIP" {
  ref         = self.public_ip
  attributes  = { AllocationId = self.allocation_id, PublicIp = self.public_ip }
  replaced_by = ["Domain"]

  resource "aws_eip" {
    resets = { domain = "vpc" }

    domain = Domain
    tags   = tags(Tags)
  }
}

type "AWS::EC2::NatGateway" {
  ref         = self.id
  attributes  = { NatGatewayId = self.id }
  replaced_by = ["AllocationId", "SubnetId", "ConnectivityType", "PrivateIpAddress"]

  resource "aws_nat_gateway" {
    allocation_id     = AllocationId
    subnet_id         = SubnetId
    connectivity_type = ConnectivityType
    private_ip        = PrivateIpAddress
    tags              = tags(Tags)
  }
}
