BEGIN TRANSACTION;
CREATE TABLE id3sql_alembic_version (
	version_num VARCHAR(32) NOT NULL,
	CONSTRAINT id3sql_alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "id3sql_alembic_version" VALUES('0001');
CREATE TABLE id3sql_details (
	model VARCHAR(128) NOT NULL,
	version INTEGER NOT NULL,
	topic VARCHAR(32) NOT NULL,
	part INTEGER NOT NULL,
	content TEXT NOT NULL,
	PRIMARY KEY (model, version, topic, part)
);
INSERT INTO "id3sql_details" VALUES('churn',1,'classes',0,'[0,1]');
INSERT INTO "id3sql_details" VALUES('churn',1,'features',0,'[]');
INSERT INTO "id3sql_details" VALUES('churn',1,'settings',0,'{"features":[],"exclude":[],"categorical":[],"bins":{},"classic":false,"criterion":"gain","max_depth":0,"max_leaves":null,"min_samples_leaf":1,"min_gain":null,"prune":true,"class_weight":null,"positive":null,"threshold":null,"on_unseen":"majority","holdout":null,"holdout_by":null,"cv":null}');
INSERT INTO "id3sql_details" VALUES('churn',1,'training',0,'{"rows_without_target":0,"left_out":{"id":"key"},"giveaways":[],"notes":[],"evaluations":[]}');
INSERT INTO "id3sql_details" VALUES('churn',1,'model',0,'{"format":1,"target":"churned","target_kind":"integer","weights":null,"positive":null,"threshold":null}');
INSERT INTO "id3sql_details" VALUES('churn',1,'run',0,'{"counting_path":"temporary","queries":12,"seconds":0.017225421000148344,"origin":{"source":"customers","where":"id >= 0","key":["id"],"highest_key":399}}');
INSERT INTO "id3sql_details" VALUES('churn',2,'classes',0,'[0,1]');
INSERT INTO "id3sql_details" VALUES('churn',2,'features',0,'[{"name":"plan","kind":"text","values":["basic","don''t","prö 😀"],"counts":[0,189,54,52,0]},{"name":"fee","kind":"decimal","edges":[4.2,5,10,20],"counts":[63,0,55,124,53,0]},{"name":"joined","kind":"date","edges":["2023-05-01","2024-01-01","2025-01-01","2025-06-03"],"counts":[0,0,89,99,107,0]}]');
INSERT INTO "id3sql_details" VALUES('churn',2,'settings',0,'{"features":[],"exclude":[],"categorical":[],"bins":{},"classic":false,"criterion":"gain","max_depth":null,"max_leaves":null,"min_samples_leaf":1,"min_gain":null,"prune":true,"class_weight":"balanced","positive":1,"threshold":0.4,"on_unseen":"majority","holdout":0.25,"holdout_by":null,"cv":null}');
INSERT INTO "id3sql_details" VALUES('churn',2,'training',0,'{"rows_without_target":0,"left_out":{"id":"key"},"giveaways":[],"notes":[],"evaluations":[{"basis":"holdout","measured_on":"held-out rows","rows":105,"rows_without_target":0,"accuracy":1.0,"baseline":0.5428571428571428,"majority":0,"balanced_accuracy":1.0,"auc":1.0,"log_loss":0.02722639616355583,"positive":1,"lift":2.1875,"per_class":[{"label":0,"precision":1.0,"recall":1.0,"f1":1.0,"support":57,"auc":1.0},{"label":1,"precision":1.0,"recall":1.0,"f1":1.0,"support":48,"auc":1.0}],"labels":[0,1],"confusion":[[57,0],[0,48]],"deciles":[{"rate":1.0,"lift":2.1875,"captured":0.21875},{"rate":1.0,"lift":2.1875,"captured":0.4375},{"rate":1.0,"lift":2.1875,"captured":0.65625},{"rate":1.0,"lift":2.1875,"captured":0.875},{"rate":0.5714285714285714,"lift":1.25,"captured":1.0},{"rate":0.0,"lift":0.0,"captured":1.0},{"rate":0.0,"lift":0.0,"captured":1.0},{"rate":0.0,"lift":0.0,"captured":1.0},{"rate":0.0,"lift":0.0,"captured":1.0},{"rate":0.0,"lift":0.0,"captured":1.0}],"roc":[{"label":1,"points":[[0.0,0.0],[0.0,1.0],[0.12280701754385964,1.0],[0.3157894736842105,1.0],[1.0,1.0]]}]}]}');
INSERT INTO "id3sql_details" VALUES('churn',2,'model',0,'{"format":1,"target":"churned","target_kind":"integer","weights":[0.8428571428571429,1.2291666666666667],"positive":1,"threshold":0.4}');
INSERT INTO "id3sql_details" VALUES('churn',2,'run',0,'{"counting_path":"temporary","queries":19,"seconds":0.026333936999890284,"origin":{"source":"customers","where":"id >= 0","key":["id"],"highest_key":399}}');
CREATE TABLE id3sql_models (
	name VARCHAR(128) NOT NULL,
	live_version INTEGER,
	last_version INTEGER NOT NULL,
	PRIMARY KEY (name)
);
INSERT INTO "id3sql_models" VALUES('churn',2,2);
CREATE TABLE id3sql_nodes (
	model VARCHAR(128) NOT NULL,
	version INTEGER NOT NULL,
	node_id INTEGER NOT NULL,
	parent_id INTEGER,
	depth INTEGER NOT NULL,
	relation TEXT,
	split_column TEXT,
	label TEXT NOT NULL,
	label_index INTEGER NOT NULL,
	confidence DOUBLE NOT NULL,
	row_count BIGINT NOT NULL,
	counts TEXT NOT NULL,
	probabilities TEXT NOT NULL,
	gains TEXT,
	rule_text TEXT NOT NULL,
	PRIMARY KEY (model, version, node_id)
);
INSERT INTO "id3sql_nodes" VALUES('churn',1,0,NULL,0,NULL,NULL,'0',0,0.58,400,'[232,168]','[0.58,0.42]','{"plan":0.143959,"fee":0.188292,"joined":0.395059}','all rows');
INSERT INTO "id3sql_nodes" VALUES('churn',2,0,NULL,0,NULL,'joined','1',1,4.06779661016949178886e-01,295,'[175,120]','[0.5932203389830508,0.4067796610169492]','{"plan":0.167369,"fee":0.208735,"joined":0.406229}','all rows');
INSERT INTO "id3sql_nodes" VALUES('churn',2,1,0,1,'{"below":"2025-01-01","null":false}','fee','1',1,6.32299991218055690289e-01,188,'[68,120]','[0.3677000087819443,0.6322999912180557]','{"plan":0.27248,"fee":0.420299,"joined":1.1e-05}','joined < 2025-01-01');
INSERT INTO "id3sql_nodes" VALUES('churn',2,2,1,2,'{"null":false}','plan','1',1,8.26587248027451537701e-01,144,'[24,120]','[0.17341275197254846,0.8265872480274515]','{"plan":0.531092,"fee":0.005449,"joined":0.003115}','joined < 2025-01-01 and fee is not NULL');
INSERT INTO "id3sql_nodes" VALUES('churn',2,3,2,3,'{"values":["basic","don''t"],"null":false}',NULL,'1',1,0.993063489921098,120,'[0,120]','[0.006936510078901939,0.993063489921098]',NULL,'joined < 2025-01-01 and fee is not NULL and plan in (basic, "don''t")');
INSERT INTO "id3sql_nodes" VALUES('churn',2,4,2,3,'{"values":["prö 😀"],"null":false}',NULL,'0',0,8.57484957236646305744e-01,24,'[24,0]','[0.8574849572366463,0.14251504276335372]',NULL,'joined < 2025-01-01 and fee is not NULL and plan = prö 😀');
INSERT INTO "id3sql_nodes" VALUES('churn',2,5,1,2,'{"values":[],"null":true}',NULL,'0',0,9.35479592732851417125e-01,44,'[44,0]','[0.9354795927328514,0.06452040726714854]',NULL,'joined < 2025-01-01 and fee is NULL');
INSERT INTO "id3sql_nodes" VALUES('churn',2,6,0,1,'{"at_least":"2025-01-01","null":false}',NULL,'0',0,9.81840193704600516788e-01,107,'[107,0]','[0.9818401937046005,0.018159806295399514]',NULL,'joined >= 2025-01-01');
CREATE TABLE id3sql_promotions (
	model VARCHAR(128) NOT NULL,
	step INTEGER NOT NULL,
	version INTEGER NOT NULL,
	promoted_at DATETIME NOT NULL,
	PRIMARY KEY (model, step)
);
INSERT INTO "id3sql_promotions" VALUES('churn',1,1,'2027-01-01 06:31:28.000000');
INSERT INTO "id3sql_promotions" VALUES('churn',2,2,'2027-01-01 06:31:28.000000');
CREATE TABLE id3sql_versions (
	model VARCHAR(128) NOT NULL,
	version INTEGER NOT NULL,
	created_at DATETIME NOT NULL,
	target TEXT NOT NULL,
	source TEXT,
	source_filter TEXT,
	row_count BIGINT NOT NULL,
	node_count INTEGER NOT NULL,
	leaf_count INTEGER NOT NULL,
	depth INTEGER NOT NULL,
	PRIMARY KEY (model, version)
);
INSERT INTO "id3sql_versions" VALUES('churn',1,'2027-01-01 06:31:27.000000','churned','customers','id >= 0',400,1,1,0);
INSERT INTO "id3sql_versions" VALUES('churn',2,'2027-01-01 06:31:28.000000','churned','customers','id >= 0',295,7,4,3);
CREATE VIEW id3sql_rules AS SELECT n.model, n.version,
    CASE WHEN n.version = m.live_version THEN 1 ELSE 0 END AS is_live,
    n.node_id,
    CASE WHEN n.split_column IS NULL THEN 1 ELSE 0 END AS is_leaf,
    n.depth, n.rule_text, n.label, n.confidence, n.row_count
FROM id3sql_nodes AS n JOIN id3sql_models AS m ON m.name = n.model;
COMMIT;
