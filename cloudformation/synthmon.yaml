AWSTemplateFormatVersion: "2010-09-09"
Description: synthmon on one EC2 instance, with its alerts, evidence and heartbeat alarm.

Metadata:
  cfn-lint:
    config:
      ignore_checks: [W2506] # see ImageId

Parameters:
  AlertEmail:
    Type: String
    Description: Where alerts go. AWS mails it a link that must be opened first. A worker has none.
    AllowedPattern: '([^@\s]+@[^@\s]+\.[^@\s]+)?'
  Launch:
    Type: String
    Description: >-
      Whether there is an instance. Create the stack with false, upload the release, then update it with true.
      To replace the instance go through false again, since the state volume fits only one instance at a time.
    AllowedValues: ["false", "true"]
    Default: "false"
  ImageId:
    # Not an SSM parameter type, which would find a newer image on some later update, and replace the instance.
    # Nor AWS::EC2::Image::Id, which would fail every update once the image is withdrawn.
    Type: String
    Description: An Amazon Linux 2023 image of the instance type's architecture.
    AllowedPattern: ami-[0-9a-f]+
  InstanceType:
    Type: String
    Default: t3.medium
  VpcId:
    Type: AWS::EC2::VPC::Id
  SubnetId:
    Type: AWS::EC2::Subnet::Id
    Description: It must reach the internet, by giving out public addresses or through a NAT gateway.
  AvailabilityZone:
    Type: AWS::EC2::AvailabilityZone::Name
    Description: That of the subnet.
  ExistingBucket:
    Type: String
    Description: Leave it empty for a new bucket.
    AllowedPattern: ([a-z0-9][a-z0-9.-]{1,61}[a-z0-9])?
    Default: ""
  Prefix:
    Type: String
    Description: The folder in the bucket, with no slash at either end.
    AllowedPattern: "[A-Za-z0-9_.-]+(/[A-Za-z0-9_.-]+)*"
    Default: synthmon
  EvidenceDays:
    Type: Number
    Description: How long a new bucket keeps evidence.
    MinValue: 1
    Default: 30
  StateGigabytes:
    Type: Number
    Description: The size of the volume that holds history, scripts and evidence.
    MinValue: 1
    Default: 20
  ExtraPolicyArn:
    Type: String
    Description: A managed policy to add to the role, for secrets, topics or buckets of your own.
    AllowedPattern: (arn:[a-z-]+:iam::\w+:policy/.+)?
    Default: ""
  WorkerLocation:
    Type: String
    Description: The location whose worker this is, with a release from `deploy --worker`. Empty for a coordinator.
    AllowedPattern: "[a-z0-9_-]*"
    Default: ""

Rules:
  SomebodyIsAlerted:
    RuleCondition: !Equals [!Ref WorkerLocation, ""]
    Assertions:
      - Assert: !Not [!Equals [!Ref AlertEmail, ""]]
        AssertDescription: A coordinator needs AlertEmail.

Conditions:
  Coordinator: !Equals [!Ref WorkerLocation, ""]
  # A worker has no alarm: its coordinator tells of its silence.
  Alarmed: !And [!Equals [!Ref Launch, "true"], !Equals [!Ref WorkerLocation, ""]]
  Launched: !Equals [!Ref Launch, "true"]
  NewBucket: !Equals [!Ref ExistingBucket, ""]
  NoExtraPolicy: !Equals [!Ref ExtraPolicyArn, ""]

Resources:
  # Not encrypted: a CloudWatch alarm cannot publish to a topic under SNS's own key.
  Topic:
    Type: AWS::SNS::Topic
    Properties:
      DisplayName: synthmon

  Subscription:
    Type: AWS::SNS::Subscription
    Condition: Coordinator
    Properties:
      TopicArn: !Ref Topic
      Protocol: email
      Endpoint: !Ref AlertEmail

  Bucket:
    Type: AWS::S3::Bucket
    Condition: NewBucket
    # A bucket that holds anything cannot be deleted, and would fail the stack's deletion.
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      PublicAccessBlockConfiguration:
        BlockPublicAcls: true
        BlockPublicPolicy: true
        IgnorePublicAcls: true
        RestrictPublicBuckets: true
      BucketEncryption:
        ServerSideEncryptionConfiguration:
          - ServerSideEncryptionByDefault:
              SSEAlgorithm: AES256
      LifecycleConfiguration:
        Rules:
          - Id: evidence
            Status: Enabled
            Prefix: !Sub ${Prefix}/evidence/
            ExpirationInDays: !Ref EvidenceDays
          - Id: candidates
            Status: Enabled
            Prefix: !Sub ${Prefix}/releases/candidates/
            ExpirationInDays: 7
          - Id: unfinished-uploads
            Status: Enabled
            AbortIncompleteMultipartUpload:
              DaysAfterInitiation: 1

  Logs:
    Type: AWS::Logs::LogGroup
    Properties:
      RetentionInDays: 30

  Role:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal:
              Service: ec2.amazonaws.com
            Action: sts:AssumeRole
      ManagedPolicyArns: !If [NoExtraPolicy, [], [!Ref ExtraPolicyArn]]
      Policies:
        - PolicyName: synthmon
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Sid: Evidence
                Effect: Allow
                Action: [s3:GetObject, s3:PutObject]
                Resource: !Sub
                  - arn:${AWS::Partition}:s3:::${Name}/${Prefix}/evidence/*
                  - Name: !If [NewBucket, !Ref Bucket, !Ref ExistingBucket]
              # Read only: a release holds a script that runs as root.
              - Sid: Releases
                Effect: Allow
                Action: s3:GetObject
                Resource: !Sub
                  - arn:${AWS::Partition}:s3:::${Name}/${Prefix}/releases/*
                  - Name: !If [NewBucket, !Ref Bucket, !Ref ExistingBucket]
              - Sid: Alerts
                Effect: Allow
                Action: [sns:ListSubscriptionsByTopic, sns:Publish]
                Resource: !Ref Topic
              - Sid: Secrets
                Effect: Allow
                Action: [ssm:GetParameter, ssm:GetParametersByPath]
                Resource: !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/synthmon/${AWS::StackName}/*
              - Sid: Heartbeat
                Effect: Allow
                Action: cloudwatch:PutMetricData
                Resource: "*"
                Condition:
                  StringEquals:
                    cloudwatch:namespace: Synthmon
              - Sid: Logs
                Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !Sub arn:${AWS::Partition}:logs:${AWS::Region}:${AWS::AccountId}:log-group:${Logs}:*
              - Sid: Signal
                Effect: Allow
                Action: cloudformation:SignalResource
                Resource: !Ref AWS::StackId
              # Session Manager and Run Command. AWS's managed policy for them can read every parameter in the account.
              - Sid: Agent
                Effect: Allow
                Action:
                  - ec2messages:AcknowledgeMessage
                  - ec2messages:DeleteMessage
                  - ec2messages:FailMessage
                  - ec2messages:GetEndpoint
                  - ec2messages:GetMessages
                  - ec2messages:SendReply
                  - ssm:ListInstanceAssociations
                  - ssm:UpdateInstanceInformation
                  - ssmmessages:CreateControlChannel
                  - ssmmessages:CreateDataChannel
                  - ssmmessages:OpenControlChannel
                  - ssmmessages:OpenDataChannel
                Resource: "*"

  InstanceProfile:
    Type: AWS::IAM::InstanceProfile
    Properties:
      Roles: [!Ref Role]

  SecurityGroup:
    Type: AWS::EC2::SecurityGroup
    Properties:
      GroupDescription: synthmon has no inbound port
      VpcId: !Ref VpcId

  StateVolume:
    Type: AWS::EC2::Volume
    DeletionPolicy: Snapshot
    UpdateReplacePolicy: Snapshot
    Properties:
      AvailabilityZone: !Ref AvailabilityZone
      Encrypted: true
      Size: !Ref StateGigabytes
      VolumeType: gp3
      Tags:
        - Key: Name
          Value: !Ref AWS::StackName

  Instance:
    Type: AWS::EC2::Instance
    Condition: Launched
    CreationPolicy:
      ResourceSignal:
        Timeout: PT25M
    Properties:
      ImageId: !Ref ImageId
      InstanceType: !Ref InstanceType
      IamInstanceProfile: !Ref InstanceProfile
      SubnetId: !Ref SubnetId
      SecurityGroupIds: [!GetAtt SecurityGroup.GroupId]
      MetadataOptions:
        HttpTokens: required
        # Lowering this on an older stack needs ec2:ModifyInstanceMetadataOptions, and does not restart the instance.
        HttpPutResponseHopLimit: 1 # the host alone: host.sh hands the container its credentials
        HttpProtocolIpv6: disabled
      BlockDeviceMappings:
        - DeviceName: /dev/xvda
          Ebs:
            Encrypted: true
            VolumeSize: 20
            VolumeType: gp3
      # Not an AWS::EC2::VolumeAttachment, which would wait for the signal while the signal waits for the volume.
      Volumes:
        - Device: /dev/sdf
          VolumeId: !Ref StateVolume
      Tags:
        - Key: Name
          Value: !Ref AWS::StackName
      # This runs once in an instance's life, so all that may need to change is in the release's host.sh.
      UserData:
        Fn::Base64: !Sub
          - |
            #!/bin/bash
            set -euo pipefail
            mkdir -p "${!SYNTHMON_ROOT:-}/opt/synthmon"
            cd "${!SYNTHMON_ROOT:-}/opt/synthmon"

            cat >stack.env <<'END'
            AWS_REGION=${AWS::Region}
            AWS_DEFAULT_REGION=${AWS::Region}
            SYNTHMON_NAME=${AWS::StackName}
            SYNTHMON_CLOUDWATCH=true
            SYNTHMON_LOG_GROUP=${Logs}
            SNS_TOPIC_ARN=${Topic}
            S3_BUCKET=${Name}
            S3_PREFIX=${Prefix}/evidence
            END

            cat >install <<'END'
            #!/bin/bash
            # Usage: install NAME, where NAME is a release's file under releases/ in the bucket.
            set -euo pipefail
            umask 022
            cd "$(dirname "$0")"
            exec 9>install.lock
            flock 9
            release=$(mktemp -d "$PWD/release.XXXXXX")
            aws s3 cp --region '${AWS::Region}' "s3://${Name}/${Prefix}/releases/$1" - |
                tar --extract --gzip --touch --directory "$release"
            exec "$release/host.sh" install
            END
            chmod +x install

            status=SUCCESS
            ./install current.tar.gz >boot.log 2>&1 || status=FAILURE
            cat boot.log
            # After a failure the instance is terminated, and this is all that is left to say why.
            aws s3 cp --region '${AWS::Region}' boot.log 's3://${Name}/${Prefix}/evidence/boot.log' || true
            aws cloudformation signal-resource --region '${AWS::Region}' --stack-name '${AWS::StackId}' \
                --logical-resource-id Instance --unique-id "$(cloud-init query instance_id)" --status "$status"
          - Name: !If [NewBucket, !Ref Bucket, !Ref ExistingBucket]

  # It names the instance, and so is made after it: it would otherwise go off during the first boot.
  HeartbeatAlarm:
    Type: AWS::CloudWatch::Alarm
    Condition: Alarmed
    Properties:
      AlarmDescription: !Sub >-
        The synthmon of the stack ${AWS::StackName} has sent no heartbeat for ten minutes, so an outage may go
        unreported. Look at the instance ${Instance}, and at the log group ${Logs}.
      Namespace: Synthmon
      MetricName: Heartbeat
      Dimensions:
        - Name: Monitor
          Value: !Ref AWS::StackName
      Statistic: Sum
      Period: 60
      EvaluationPeriods: 10
      ComparisonOperator: LessThanThreshold
      Threshold: 1
      TreatMissingData: breaching
      AlarmActions: [!Ref Topic]
      OKActions: [!Ref Topic]

Outputs:
  InstanceId:
    Condition: Launched
    Value: !Ref Instance
  BucketName:
    Value: !If [NewBucket, !Ref Bucket, !Ref ExistingBucket]
  TopicArn:
    Value: !Ref Topic
  LogGroup:
    Value: !Ref Logs
